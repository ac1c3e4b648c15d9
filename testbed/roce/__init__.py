"""RoCEv2 NICs and switches as pure logic: frames in, frames out, and no clock or socket."""

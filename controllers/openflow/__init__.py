"""Rules over OpenFlow 1.5, from an os-ken controller to Open vSwitch."""

"""Edge colouring of a bipartite multigraph, by König's alternating paths."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence


def colour_edges(edges: Sequence[tuple[Hashable, Hashable]], colours: int) -> list[int]:
    """Colour each (left, right) edge so that at every vertex the colours are used evenly.

    A vertex with at most `colours` edges has no colour twice. One with more is split, in the order
    of `edges`, into parts of that many, so its colours' counts differ by one at most.
    """
    seen: Counter[Hashable] = Counter()
    ends = []
    for edge in edges:
        sides = list(enumerate(edge))
        ends.append([(side, seen[side] // colours) for side in sides])
        seen.update(sides)
    edge_at: dict[Hashable, dict[int, int]] = defaultdict(dict)  # by vertex, then by colour
    colour_of = [0] * len(edges)

    def paint(edge: int, colour: int) -> None:
        colour_of[edge] = colour
        for vertex in ends[edge]:
            edge_at[vertex][colour] = edge

    for number, (left, right) in enumerate(ends):
        a, b = (next(c for c in range(colours) if c not in edge_at[v]) for v in (left, right))
        # Free `a` at the right by swapping a and b along the path that alternates them from there.
        # In a bipartite graph that path cannot reach the left end.
        chain, vertex, wanted = [], right, a
        while (step := edge_at[vertex].get(wanted)) is not None:
            chain.append(step)
            vertex = ends[step][ends[step][0] == vertex]
            wanted = a + b - wanted
        for step in chain:
            for vertex in ends[step]:
                del edge_at[vertex][colour_of[step]]
        for step in chain:
            paint(step, a + b - colour_of[step])
        paint(number, a)
    return colour_of

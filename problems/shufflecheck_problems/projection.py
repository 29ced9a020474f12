"""The point of a polyhedron that is nearest to a given one."""

from shufflecheck_problems.active_set import best_weights
from shufflecheck_problems.rational import Array, is_exact


def projection(point: Array, inside: Array, normals: Array, slacks: Array) -> Array | None:
    """On {u: normals·(u − inside) ≤ slacks}. In rationals it is verified by its multipliers, and None if that fails."""
    multipliers = best_weights(normals @ normals.T, normals @ (point - inside) - slacks, simplex=False)
    nearest: Array = point - multipliers @ normals
    room = slacks - normals @ (nearest - inside)
    verified = multipliers.min() >= 0 and room.min() >= 0 and multipliers @ room == 0
    return nearest if verified or not is_exact(point) else None

"""A map: one question over many items. `pool.Pool.map` is the way in."""

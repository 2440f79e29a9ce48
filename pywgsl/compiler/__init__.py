"""From a Python function to WGSL. Nothing here needs a GPU or imports wgpu.

`source` finds the syntax, `frontend` evaluates it into the typed tree of `ir`, `passes` check and
rewrite that, `wgsl` writes the shader and `host` the prologue. `pipeline` runs them in order,
and `assembly` gathers the results.
"""

"""A GPU, through wgpu. Only `adapter` imports that, when a GPU is first needed."""

"""What users do with kernels besides calling them: recording, export, timing and tuning."""

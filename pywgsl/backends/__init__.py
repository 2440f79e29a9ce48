"""From the IR to text: WGSL for the device, and Python for the host and the simulator."""

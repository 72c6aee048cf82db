"""The networks. They learn in TensorFlow; `acting` runs the compact ones without it."""

"""The batched simulation: state arrays, movement and the rules of an episode."""

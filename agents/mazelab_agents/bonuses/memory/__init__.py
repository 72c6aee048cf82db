"""The episodic map of `ppo_plus_map`."""

"""The episodic map: occupancy mapping with correlative scan matching, from pixels."""

//! What Resplet knows of each Redis command: its keys and its flags.

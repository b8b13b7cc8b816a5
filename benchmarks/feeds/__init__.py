"""What the defaults do on feeds with faults and changes."""

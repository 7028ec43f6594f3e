"""Record and replay, in the process that calls the model. The command decides everything: see hajer/recordings."""

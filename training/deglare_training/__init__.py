"""The workstation's side: network, losses, data sets, simulator, trainer and evaluation."""

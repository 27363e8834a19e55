"""Simulated kubelets and machines. One child process serves all the nodes of a cluster."""

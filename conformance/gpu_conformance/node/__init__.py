"""What a program on a GPU node can see and do, on a simulated node or a real one."""

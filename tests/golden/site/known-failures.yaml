schema: 1
failures:
  SITE-002: The operator does not count a cordon as trouble.
  SCHED-001: Seen once, long ago.

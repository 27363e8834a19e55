"""The verbs that suites use: act on the cluster and the operator, and state what must follow."""

"""The requirements, and the pure functions that turn evidence into verdicts. No cluster here."""

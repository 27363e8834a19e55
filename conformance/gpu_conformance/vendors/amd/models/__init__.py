"""Stand-ins for the programs that AMD's operator deploys, or relies on."""

"""Stand-ins for Slack and the gateway, shared by the playground, the tests and the benchmarks."""

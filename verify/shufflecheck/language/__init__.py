"""The claim language: what a claim says, apart from any way of testing it. All of it is trusted.

A claim's keys (`text`) are read (`reader`, `method_reader`) into typed expressions (`expr`) over a fixed
vocabulary (`words`, `parameters`, `assumptions`, `quantities`, `orders`, `schedules`). The result is a
`Claim`, whose method is a `Program`. A `Setting` gives the claim's parameters values.

Every back end gives expressions their meaning through the one interpreter in `evaluate`, and is refused
any word that it does not supply."""

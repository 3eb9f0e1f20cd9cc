# The benchmark of tables needs only the whylate command.

whylate_test(yaml-tree SOURCES yaml.c LINKS whylate-read)
whylate_fuzz_target(fuzz-yaml SEEDS seeds SOURCES fuzz_yaml.c LINKS whylate-read)

# CTF has no target: libbabeltrace2 parses it.
foreach(format latseq chrome spans o3pipeview chronon vcd kanata)
    whylate_fuzz_target(fuzz_${format} SEEDS seeds/${format} SOURCES fuzz_format.c LINKS whylate-read)
    if(WHYLATE_FUZZ)
        string(TOUPPER ${format} upper)
        target_compile_definitions(tests-fuzz_${format} PRIVATE FORMAT=wly_format_${format} IS_${upper})
    endif()
endforeach()

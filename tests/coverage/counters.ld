/* Gives gcov's counters pages of their own, which counters.c maps a file over. */
SECTIONS
{
    .counters (NOLOAD) : ALIGN(CONSTANT(MAXPAGESIZE))
    {
        counters_start = .;
        *(.bss.__gcov0.*)
        . = ALIGN(CONSTANT(MAXPAGESIZE));
        counters_end = .;
    }
}
INSERT BEFORE .bss;

/* Lays end to end the variables that stand for a kernel's static shared and constant memory: see card_limits.py. */
SECTIONS {
  .zeroulp_rooms (NOLOAD) : ALIGN(1024) {
    HIDDEN(zeroulp_shared_begin = .);
    *(SORT_BY_ALIGNMENT(.bss.*_shared_room_*))
    HIDDEN(zeroulp_shared_end = .);
    . = ALIGN(1024);
    HIDDEN(zeroulp_constant_begin = .);
    KEEP(*(SORT_BY_ALIGNMENT(.bss.*_constant_room_*)))
    HIDDEN(zeroulp_constant_end = .);
  }
} INSERT BEFORE .bss;

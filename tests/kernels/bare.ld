/* One segment that allows nothing, since bare metal has no protection to ask for. */
PHDRS { all PT_LOAD FLAGS(0); }
SECTIONS {
  . = 0x80000000;
  .text : { *(.text*) } :all
  .bss : { *(.bss*) } :all
  _end = .;
}

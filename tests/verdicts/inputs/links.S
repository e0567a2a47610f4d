// Each way in which `ra` and `t0` may be used by a jump. Every function runs once.
#define FUNCTION(name) .globl name; .type name, @function; name:
#define END(name) .size name, . - name

FUNCTION(main)
  addi sp, sp, -16
  sd ra, 8(sp)
  jal outlines
  jal keeps_link_in_t0
  jal jumps_through_t0
  lla t0, by_pointer
  jalr ra, t0
  ld ra, 8(sp)
  addi sp, sp, 16
  li a0, 0
  ret
END(main)

FUNCTION(outlines)
  jal t0, outlined
  ret
END(outlines)

FUNCTION(outlined)
  nop
  jr t0
END(outlined)

// libgcc's division routines return in this way.
FUNCTION(keeps_link_in_t0)
  mv t0, ra
  jal inner
  jr t0
END(keeps_link_in_t0)

FUNCTION(inner)
  ret
END(inner)

FUNCTION(jumps_through_t0)
  lla t0, 1f
  jr t0
1:
  ret
END(jumps_through_t0)

FUNCTION(by_pointer)
  ret
END(by_pointer)

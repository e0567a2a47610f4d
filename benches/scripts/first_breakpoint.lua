-- Loads a program, sets one breakpoint and prints it as GDB would. Arguments: ELF PLACE.
local args = ks.args()
print(("Breakpoint 1 at 0x%x"):format(ks.load(args[1]):breakpoint(args[2]).addresses[1]))

-- The commands that print values and memory.

local common = require("kscript.console.common")
local dashboard = require("kscript.dashboard.init")
local view = require("kscript.console.view")
local say = common.say

local WIDTH = 80
---The dashboard's `history` module keeps this many of the values that `p` has printed.
local MAX_PRINTED = 100
---These two tables hold GDB's letters for a number's base and for its size.
local BASES = { x = 16, d = 10, u = 10, o = 8, t = 2 }
local BITS = { b = 8, h = 16, w = 32, g = 64 }
local C_TYPES = { f16 = "_Float16", bf16 = "__bf16", f32 = "float", f64 = "double" }
for _, bits in pairs(BITS) do
  C_TYPES["i" .. bits], C_TYPES["u" .. bits] = ("int%d_t"):format(bits), ("uint%d_t"):format(bits)
end

---Splits an argument such as `/16xw tile` into its count, its letters and the rest.
---@param text string
---@return integer? count, string letters, string rest
local function split(text)
  local count, letters, rest = text:match("^/(%d*)(%w*)%s*(.*)$")
  if not count then return nil, "", text end
  return count ~= "" and common.count(count) or nil, letters, rest
end

---Casts an integer, an enumerator or a character to the type that `p/d`, `p/u`, `p/c` or `p/a` asks for. Any other
---value is returned unchanged.
---@param value table
---@param letter string
---@return table value
local function recast(value, letter)
  local has_elements = value.kind == "array" or value.kind == "vector" or value.kind == "string"
  local is_integer = value.dtype and not value.dtype:find("f")
  if has_elements or not is_integer or value:absent() then return value end
  local number = value:get()
  if type(number) ~= "number" then return value end
  local bits = 8 * value:size()
  local types = { d = C_TYPES["i" .. bits], u = C_TYPES["u" .. bits], c = "char", a = "void *" }
  return common.debugger():value(("(%s)0x%x"):format(types[letter], number))
end

---@param text string
local function print_value(text)
  local limit, letters, expression = split(text)
  local unknown = letters:match("[^xotrducafs]")
  if unknown then common.fail("after `p/` come a count and x, o, t, d, u, c, a or r, but not `%s`", unknown) end
  local value = common.debugger():value(common.required(expression, "p EXPR"))
  if letters:find("[duca]") then value = recast(value, letters:match("[duca]")) end
  local options = { limit = limit, raw = letters:find("r") ~= nil, base = BASES[letters:match("[xot]")] }
  local shown, printed = value:format(options), common.notes().printed
  say("(%s) %s", value.type, shown)
  table.insert(printed, ("%s = %s"):format(expression, (shown:gsub("\n%s*", " "))))
  if #printed > MAX_PRINTED then table.remove(printed, 1) end
end

ks.command({ "p", "print", "call" }, {
  usage = "EXPR",
  help = "Print a C or C++ expression. `p/x`, `p/o` and `p/t` choose a base, `p/d`, `p/u`, `p/c` and `p/a` a type, "
    .. "`p/r` shows raw members, and `p/1000` up to that many elements.",
  run = print_value,
  complete = common.complete_expression,
})

ks.command("set", {
  usage = "EXPR = VALUE",
  help = "Assign to a variable, memory or a register.",
  run = function(text)
    if not text:find("=") then common.fail("write `set EXPR = VALUE`: the console has no settings") end
    common.debugger():value((text:gsub("^var%s+", ""):gsub("^variable%s+", "")))
    dashboard.is_stale = true
  end,
  complete = common.complete_expression,
})

ks.command("display", {
  usage = "EXPR",
  help = "Print an expression at every stop at which it is in scope.",
  run = function(text)
    say("%s = %s", text, common.debugger():value(common.required(text, "display EXPR")):format())
    table.insert(common.notes().displays, text)
  end,
  complete = common.complete_expression,
})

ks.command("undisplay", {
  help = "Stop printing the expressions of `display`.",
  run = function() common.notes().displays = {} end,
})

---Makes the command `whatis` or, with `with_members`, the command `ptype`.
---@param with_members boolean
---@return fun(text: string)
local function describe(with_members)
  return function(text)
    local dbg = common.debugger()
    -- If the text names a type, this cast succeeds and gives a value of that type.
    local is_type, value = pcall(dbg.value, dbg, ("*(%s *)0"):format(common.required(text, "whatis EXPR")))
    if not is_type then value = dbg:value(text) end
    local place = value.address and (", at 0x%x"):format(value.address) or ""
    if value.space then place = ("%s (%s)"):format(place, value.space) end
    local size = value.kind == "function" and "" or (", %d bytes"):format(value:size())
    say("%s%s%s", value.type, size, is_type and "" or place)
    if not with_members then return end
    if value.kind == "pointer" and not is_type then value = value:children()[1] or value end
    if value.kind ~= "record" then return end
    for _, member in ipairs(value:children()) do
      local offset = member.address and value.address and ("+%d"):format(member.address - value.address) or ""
      say("  %-6s %s %s", offset, member.type, member.name)
    end
  end
end

ks.command("whatis", {
  usage = "EXPR",
  help = "Show the type, size and place of an expression, or the size of a type.",
  run = describe(false),
  complete = common.complete_expression,
})

ks.command("ptype", {
  usage = "EXPR",
  help = "Show a type with its members and their offsets.",
  run = describe(true),
  complete = common.complete_expression,
})

---Parses the letters after `x/`, which are a dtype or GDB's letters for a format and a size. `default` is the dtype to
---use where the letters give none.
---@param letters string
---@param default string
---@return string dtype, integer base
local function element(letters, default)
  if letters == "" then return default, 10 end
  if C_TYPES[letters] then return letters, 10 end
  local format, bits = "x", nil
  for letter in letters:gmatch(".") do
    if BITS[letter] then
      bits = BITS[letter]
    elseif BASES[letter] or letter == "f" then
      format = letter
    else
      common.fail("after `x/` come a count and a dtype such as f16, or GDB's letters: x d u o t f s i, and b h w g")
    end
  end
  local prefix = ({ f = "f", d = "i" })[format] or "u"
  local dtype = prefix .. (bits or default:match("%d+"))
  if not C_TYPES[dtype] then common.fail("there is no float of %s bits", dtype:sub(2)) end
  return dtype, BASES[format] or 10
end

---Prints `count` elements of memory in aligned rows.
---@param address integer
---@param count integer
---@param dtype string
---@param base integer
local function dump(address, count, dtype, base)
  local dbg = common.debugger()
  local size = tonumber(dtype:match("%d+")) // 8
  -- If part of the range is not mapped, this read fails with a message that names the whole range.
  dbg:read(address, dtype, count)
  local start = dbg:value(("(%s *)0x%x"):format(C_TYPES[dtype], address))
  local cells, widest = {}, 0
  for index, value in ipairs(dbg:value(("*(%s)@%d"):format(start.name, count)):children()) do
    cells[index] = value:format({ base = base })
    if base == 16 then cells[index] = "0x" .. ("0"):rep(2 * size + 2 - #cells[index]) .. cells[index]:sub(3) end
    widest = math.max(widest, #cells[index])
  end
  local per_row = 16
  while per_row > 1 and #("0x%x:"):format(address) + per_row * (widest + 1) > WIDTH do per_row = per_row // 2 end
  say("%s, as %s:", start:format(), dtype)
  for first = 1, count, per_row do
    local row = {}
    for index = first, math.min(first + per_row - 1, count) do
      row[#row + 1] = (" "):rep(widest - #cells[index]) .. cells[index]
    end
    say("0x%x: %s", address + (first - 1) * size, table.concat(row, " "))
  end
end

---Prints `count` C strings that follow each other in memory.
---@param address integer
---@param count integer
local function strings(address, count)
  local dbg = common.debugger()
  for index = 1, count do
    say("%s", dbg:value(("(char *)0x%x"):format(address)):format())
    while index < count and dbg:read(address, "u8", 1):get(0) ~= 0 do address = address + 1 end
    address = address + 1
  end
end

ks.command("x", {
  usage = "ADDRESS",
  help = "Print memory. `x/16f16 tile` takes a count and a dtype, and GDB's letters work too, as in `x/4xw`, `x/s` "
    .. "and `x/8i`. The default is eight elements of the type that the address points at.",
  run = function(text)
    local dbg = common.debugger()
    local count, letters, expression = split(text)
    local value = dbg:value(common.required(expression, "x/COUNT ADDRESS"))
    -- An integer or a pointer is not evaluated again, since `x p++` must move `p` only once.
    local is_scalar = value.kind == "pointer" or (value.kind == "number" and not value.dtype:find("f"))
    local address = is_scalar and value:get() or dbg:address(expression)
    if letters == "i" then return view.assembly(dbg:disassemble(address, count or 1)) end
    if letters == "s" then return strings(address, count or 1) end
    -- With no letters, a pointer or an array shows its own elements, and a bare address shows hexadecimal words.
    local own_dtype = value.kind ~= "number" and value.dtype
    if letters == "" and not own_dtype then letters = "x" end
    local dtype, base = element(letters, own_dtype or "u32")
    dump(address, count or 8, dtype, base)
  end,
  complete = common.complete_expression,
})

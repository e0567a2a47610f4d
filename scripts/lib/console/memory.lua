-- The commands that print values and memory.

local common = require("kscript.console.common")
local view = require("kscript.console.view")
local say = common.say

local WIDTH = 80
local BASES = { x = 16, d = 10, u = 10, o = 8, t = 2 }
local BITS = { b = 8, h = 16, w = 32, g = 64 }
local C_TYPES = { f16 = "_Float16", bf16 = "__bf16", f32 = "float", f64 = "double" }
for _, bits in pairs(BITS) do
  C_TYPES["i" .. bits], C_TYPES["u" .. bits] = ("int%d_t"):format(bits), ("uint%d_t"):format(bits)
end

---Splits `/COUNT LETTERS REST`, written with no space before the letters.
---@param text string
---@return integer? count, string letters, string rest
local function split(text)
  local count, letters, rest = text:match("^/(%d*)(%w*)%s*(.*)$")
  if not count then return nil, "", text end
  return count ~= "" and common.count(count) or nil, letters, rest
end

ks.command({ "p", "print" }, {
  usage = "EXPR",
  help = "Print a C or C++ expression. `p/x`, `p/o` and `p/t` choose a base, `p/r` shows raw members, and "
    .. "`p/1000` up to that many elements. `p n = 3` assigns.",
  run = function(text)
    local limit, letters, expression = split(text)
    local options = { limit = limit }
    for letter in letters:gmatch(".") do
      if letter == "r" then
        options.raw = true
      else
        options.base = BASES[letter] or common.fail("after `p/` come a count and x, d, o, t or r, but not `%s`", letter)
      end
    end
    local value = common.debugger():value(common.required(expression, "p EXPR"))
    say("(%s) %s", value.type, value:format(options))
  end,
  complete = common.complete_expression,
})

ks.command({ "whatis", "ptype" }, {
  usage = "EXPR",
  help = "Show an expression's type, size and place.",
  run = function(text)
    local value = common.debugger():value(common.required(text, "whatis EXPR"))
    local place = value.address and (", at 0x%x"):format(value.address) or ""
    say("%s, %d bytes%s%s", value.type, value:size(), place, value.space and (" (%s)"):format(value.space) or "")
  end,
  complete = common.complete_expression,
})

---A dtype, or GDB's letters for a format and a size.
---@param letters string
---@param default string
---@return string dtype, integer base
local function element(letters, default)
  if letters == "" or C_TYPES[letters] then return C_TYPES[letters] and letters or default, 10 end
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
  local dtype = (format == "f" and "f" or format == "d" and "i" or "u") .. (bits or default:match("%d+"))
  return C_TYPES[dtype] and dtype or common.fail("there is no float of %s bits", dtype:sub(2)), BASES[format] or 10
end

---@param address integer
---@param count integer
---@param dtype string
---@param base integer
local function dump(address, count, dtype, base)
  local dbg, size = common.debugger(), tonumber(dtype:match("%d+")) // 8
  -- This names the range if it is not all there.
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

ks.command("x", {
  usage = "ADDRESS",
  help = "Print memory. `x/16f16 tile` takes a count and a dtype, and GDB's letters work too, as in `x/4xw`, `x/s` "
    .. "and `x/8i`. The default is eight of the pointer's own elements.",
  run = function(text)
    local dbg, count, letters, expression = common.debugger(), split(text)
    local address = dbg:address(common.required(expression, "x/COUNT ADDRESS"))
    if letters == "i" then return view.assembly(dbg:disassemble(address, count or 1)) end
    if letters == "s" then return say("%s", dbg:value(("(char *)0x%x"):format(address)):format()) end
    local value = dbg:value(expression)
    local own = value.kind ~= "number" and value.dtype
    dump(address, count or 8, element(letters == "" and not own and "x" or letters, own or "u32"))
  end,
  complete = common.complete_expression,
})

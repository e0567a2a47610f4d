-- The dashboard's modules for registers and memory, which mark each cell that has changed.

local common = require("kscript.console.common")
local inspecting = require("kscript.console.inspecting")

local state = {}

local DEFAULT_BYTES, DEFAULT_ELEMENTS, MAX_ELEMENTS = 32, 8, 4096

---Adds cells to `lines` in rows. The number of cells in a row is the largest power of two that fits.
---@param lines DashboardLine[]
---@param view DashboardView
---@param key string Identifies these cells from one stop to the next.
---@param cells string[]
---@param label fun(first: integer): string Returns the label of the row that starts at this cell, counted from 0.
local function grid(lines, view, key, cells, label)
  local widest, per_row = 0, 32
  for _, cell in ipairs(cells) do widest = math.max(widest, #cell) end
  while per_row > 1 and #label(0) + per_row * (widest + 2) > view.width do per_row = per_row // 2 end
  for first = 0, #cells - 1, per_row do
    local row = { { text = label(first), look = "faint" } }
    for index = first + 1, math.min(first + per_row, #cells) do
      row[#row + 1] = (" "):rep(widest - #cells[index] + 1)
      row[#row + 1] = view.mark(key .. " " .. index, cells[index])
    end
    lines[#lines + 1] = row
  end
end

---Formats each element of a tensor.
---@param tensor table
---@return string[]
local function texts(tensor)
  local cells, format = tensor:list(), tensor.dtype:find("f") and "%.6g" or "%d"
  for index, number in ipairs(cells) do
    if number ~= number then
      cells[index] = "nan"
    elseif tensor.dtype == "u64" and number < 0 then
      cells[index] = ("0x%x"):format(number) -- It is too large for Lua's signed integers.
    else
      cells[index] = format:format(number)
    end
  end
  return cells
end

---Returns the lines of the `registers` module.
---@param dbg table
---@param view DashboardView
---@return DashboardLine[]
function state.registers(dbg, view)
  if not dbg:frame() then return {} end
  local names, cells = {}, {}
  local longest, widest = 0, 0
  for _, name in ipairs(inspecting.register_names(view.style.list)) do
    local value = dbg:value("$" .. name)
    -- A remote target may lack some registers.
    if pcall(dbg.register, dbg, name) then
      local text
      if value:absent() then
        text = "-"
      elseif value.kind == "pointer" then
        text = ("0x%x"):format(value:get())
      else
        local is_float = value.dtype and value.dtype:find("f")
        text = value:format({ base = is_float and 10 or 16 })
      end
      table.insert(names, name)
      table.insert(cells, text)
      longest = math.max(longest, #name)
      widest = math.max(widest, #text)
    end
  end
  local lines = {}
  local per_row = math.max(view.width // (longest + widest + 3), 1)
  for index, name in ipairs(names) do
    if (index - 1) % per_row == 0 then lines[#lines + 1] = {} end
    local row = lines[#lines]
    row[#row + 1] = { text = (" "):rep(longest - #name) .. name .. " ", look = "faint" }
    row[#row + 1] = view.mark(dbg:focus() .. name, cells[index])
    row[#row + 1] = (" "):rep(widest - #cells[index] + 1)
  end
  return lines
end

---Returns the lines of the `vectors` module: `vl` and `vtype`, and then the lanes of each register group.
---@param dbg table
---@param view DashboardView
---@return DashboardLine[]
function state.vectors(dbg, view)
  if not dbg:frame() then return {} end
  local core, dtype = dbg:focus(), view.style.dtype ~= "" and view.style.dtype or nil
  local lines = { { "vl ", view.mark(core .. "vl", tostring(dbg:register("vl"))), " ",
    view.mark(core .. "vtype", inspecting.describe_vtype(dbg:register("vtype"))) } }
  local names = inspecting.register_names(view.style.list)
  -- If the user has listed no registers, show every register group that is not all zeros.
  local number = 0
  while view.style.list == "" and number < 32 do
    local bytes = dbg:vector("v" .. number, "u8")
    if not ks.compare(bytes, ks.tensor("u8", bytes.count)).ok then names[#names + 1] = "v" .. number end
    number = number + bytes.count // dbg:register("vlenb")
  end
  for _, name in ipairs(names) do
    local lanes = dbg:vector(name, dtype)
    local kind = not dtype and dbg:value("$" .. name).kind == "mask" and "mask" or lanes.dtype
    grid(lines, view, core .. name, texts(lanes), function(first)
      return first == 0 and ("%-3s %-4s"):format(name, kind) or ("%7s "):format("[" .. first .. "]")
    end)
  end
  return lines
end

---Adds the rows for one watch of the `memory` module. `text` has the form `ADDRESS [COUNT] [DTYPE]`.
---@param lines DashboardLine[]
---@param dbg table
---@param view DashboardView
---@param text string
local function region(lines, dbg, view, text)
  local rest, dtype = text:match("^(.-)%s+(b?[iuf]%d+)$")
  local expression, count = (rest or text):match("^(.-[%w_%)%]])%s+(%d%w*)$")
  count = count and math.tointeger(tonumber(count)) or dtype and DEFAULT_ELEMENTS or DEFAULT_BYTES
  if count > MAX_ELEMENTS then common.fail("at most %d elements are shown", MAX_ELEMENTS) end
  local address = dbg:address(expression or rest or text)
  local tensor = dbg:read(address, dtype or "u8", count)
  local cells, size = texts(tensor), tonumber(tensor.dtype:match("%d+")) // 8
  if not dtype then
    for index, byte in ipairs(tensor:list()) do cells[index] = ("%02x"):format(byte) end
  end
  grid(lines, view, text, cells, function(first) return ("0x%x "):format(address + first * size) end)
end

---Returns the lines of the `memory` module.
---@param dbg table
---@param view DashboardView
---@return DashboardLine[]
function state.memory(dbg, view)
  local lines = {}
  for _, text in ipairs(view.watches) do
    lines[#lines + 1] = text
    local ok, why = pcall(region, lines, dbg, view, text)
    if not ok then lines[#lines + 1] = { text = ("(%s)"):format(common.cause(why)), look = "faint" } end
  end
  return lines
end

return state

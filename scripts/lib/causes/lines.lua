-- Finds the line that an instruction really stands for.
--
-- A compiler gives a constant, a `vsetvl` or a change of rounding mode the line of whatever comes before it, or none.
-- And the line to change for a narrow variable is its declaration, which may have no code. So this module reads the
-- source.

local report = require("kscript.hunts.report")

local lines = {}

---The search for a constant's line follows its uses for this many steps.
local MAX_STEPS = 4
---The search for a declaration goes back this many lines.
local MAX_DISTANCE = 200
local NARROW_TYPES = {
  [8] = { "u?int8_t", "char" }, [16] = { "u?int16_t", "short", "_Float16", "__fp16", "__bf16", "half" },
  [32] = { "u?int32_t", "int", "unsigned", "float" },
}
local ROUNDING_OPERATIONS = { "^vnclip", "^vssr", "^vsmul", "^vaadd", "^vasub", "cvt" }

---@param dbg table
---@param site table
---@param line integer
---@return table? place The site as if it were on another line of its file.
local function moved(dbg, site, line)
  local text = report.source(dbg, site.file, line)
  return text and setmetatable({ line = line, source = text }, { __index = site })
end

---Returns whether a line's text has a number in it, with either sign.
---@param source string?
---@param value number
---@return boolean
function lines.states(source, value)
  local code = (source or ""):gsub("//.*", "")
  for literal in code:gmatch("%f[%w_.][%d.][%w.]*") do
    local number = tonumber(literal) or tonumber((literal:gsub("[fFuUlL]+1?6?$", "")))
    if number and math.abs(number - math.abs(value)) <= (math.type(value) == "float" and 1e-3 * number or 0) then
      return true
    end
  end
  return false
end

---@param site table
---@return boolean
local function has_borrowed_line(site)
  local operation = site.operation or ""
  local is_constant = operation == "lui" or operation == "addi" and site.rs1 == "x0" or operation:find("^fli")
    or operation:find("^fmv%.%a%.x") and site.constant
  return not site.line or is_constant or operation:find("^vset") and site.rd == "x0" or false
end

---Returns the sites that use each site's result, the earliest first.
---@param sites table[]
---@return table<integer, table[]>
function lines.users(sites)
  local users = {}
  for _, site in ipairs(sites) do
    for _, list in ipairs(site.uses > 0 and { site.feeders, site.choosers } or {}) do
      for _, address in ipairs(list) do
        users[address] = users[address] or {}
        table.insert(users[address], site)
      end
    end
  end
  for _, list in pairs(users) do
    table.sort(list, function(a, b) return a.time < b.time or a.time == b.time and a.address < b.address end)
  end
  return users
end

---Returns the nearest use of a site's result that has a line of its own, and that passes a test.
---@param site table
---@param users table<integer, table[]>
---@param is_wanted fun(user: table): boolean
---@return table?
local function nearest_user(site, users, is_wanted)
  local level, seen = { site }, {}
  for _ = 1, MAX_STEPS do
    local next_level = {}
    for _, used in ipairs(level) do
      for _, user in ipairs(users[used.address] or {}) do
        if not has_borrowed_line(user) and is_wanted(user) then return user end
        if not seen[user] then table.insert(next_level, user) end
        seen[user] = true
      end
    end
    level = next_level
  end
end

---Returns the first instruction after a change of the rounding mode that rounds.
---@param site table
---@param sites table[]
---@return table?
local function first_rounding(site, sites)
  for _, other in ipairs(sites) do
    for _, pattern in ipairs(other.address > site.address and other.data and other.line and ROUNDING_OPERATIONS
      or {}) do
      if other.operation:find(pattern) then return other end
    end
  end
end

---A move to or from one lane works at any vector length, so a `vsetvl` is not there for its sake.
---@param site table
---@return boolean
local function uses_all_lanes(site) return not (site.operation or ""):find("^vf?mv%.s%.") end

---Moves each site whose line is only borrowed to the line that uses its result.
---@param sites table[]
function lines.correct(sites)
  local users, owners = lines.users(sites), {}
  for _, site in ipairs(sites) do
    if site.func and site.operation == "csrrwi" then
      owners[site] = first_rounding(site, sites)
    elseif site.func and has_borrowed_line(site) then
      local value = site.operation == "addi" and site.immediate
      local function states_it(user) return value and lines.states(user.source, value) end
      -- A store right after a constant is the assignment that states it.
      local first = (users[site.address] or {})[1]
      local is_assigned = first and first.line and not first.rd and first.address - site.address <= 8
        and states_it(first)
      owners[site] = is_assigned and first or not states_it(site)
        and (nearest_user(site, users, states_it) or nearest_user(site, users, uses_all_lanes)) or nil
    end
  end
  for site, owner in pairs(owners) do
    site.file, site.line, site.column, site.source, site.func = owner.file, owner.line, owner.column, owner.source,
      owner.func
  end
end

---Returns the site if its line states one of these numbers. Otherwise it returns the site moved to the nearest earlier
---line of its function that does, if there is one.
---@param case Case
---@param site table
---@param values number[]
---@return table? place
function lines.stating(case, site, values)
  local first_line = site.line
  for _, other in ipairs(case.sites) do
    if other.func == site.func and other.file == site.file and other.line then
      first_line = math.min(first_line, other.line)
    end
  end
  for line = site.line, first_line, -1 do
    local place = line == site.line and site or moved(case.dbg, site, line)
    for _, value in ipairs(place and values or {}) do
      if lines.states(place.source, value) then return place end
    end
  end
end

---@param dbg table
---@param file string
---@param line integer
---@return integer? spaces A blank line has none.
local function indentation(dbg, file, line)
  local text, column = report.source(dbg, file, line)
  return text ~= "" and column or nil
end

---Lists the loops around a site, from the inside out, as its source is indented. They need have no code of their own.
---@param dbg table
---@param site table
---@return table[] places
function lines.loops_around(dbg, site)
  local loops, depth = {}, (indentation(dbg, site.file, site.line) or 0) + 1
  for line = site.line, math.max(1, site.line - MAX_DISTANCE), -1 do
    local own_depth = indentation(dbg, site.file, line)
    local place = own_depth and own_depth < depth and moved(dbg, site, line)
    if place and not place.source:find("^#") then
      depth = own_depth
      if place.source:find("^for *%(") or place.source:find("^while *%(") then table.insert(loops, place) end
    end
  end
  return loops
end

---Lists the lines that declare the pointers and integers which a site's line names, and those that they name in turn.
---@param dbg table
---@param site table
---@return table[] places
function lines.declarations_behind(dbg, site)
  local found, named = {}, site.source or ""
  for line = site.line - 1, math.max(1, site.line - MAX_DISTANCE), -1 do
    if indentation(dbg, site.file, line) == 1 and not dbg:source(site.file, line):find("^#") then break end
    local place = moved(dbg, site, line)
    local name, value = (place and place.source or ""):match("^[%w_ ]+[ *]([%a_][%w_]*) = ([^;]*[-+*/<>][^;]*);")
    if name and not place.source:find("^v%l+%d") and named:find("%f[%w_]" .. name .. "%f[^%w_]") then
      table.insert(found, place)
      named = named .. " " .. value
    end
  end
  return found
end

---Returns the site moved to the declaration of a scalar variable that its line names, and that has this many bits.
---@param dbg table
---@param site table
---@param width integer
---@return table? place, string? name
function lines.narrow_declaration(dbg, site, width)
  for line = site.line, math.max(1, site.line - MAX_DISTANCE), -1 do
    local place = line == site.line and site or moved(dbg, site, line)
    for _, type_name in ipairs(place and place.source and NARROW_TYPES[width] or {}) do
      local name = place.source:match("^[%w_ ]-%f[%w_]" .. type_name .. " +([%a_][%w_]*) *[=;]")
      if name and site.source:find("%f[%w_]" .. name .. "%f[^%w_]") then return place, name end
    end
  end
end

return lines

-- Does the slice give the expected value if one line neither wraps nor rounds?

local Case = require("kscript.causes.case")
local lines = require("kscript.causes.lines")
local report = require("kscript.hunts.report")

---A float counts as cured if at most this share of its error is left, and as improved at the second share.
local CURED, IMPROVED = 0.05, 0.5
---The lines of a slice are tried one by one only up to this number of lines times values.
local MAX_WORK = 5000000
---The declaration of a narrow variable is sought over this many moves, and scores this much above the line that loses.
local MAX_MOVES, DECLARATION_BONUS = 6, 12
local WAYS = { {}, { unsigned = true }, { saturate = true }, { saturate = true, unsigned = true } }

---Groups the addresses of the instructions that give data by their lines.
---@param case Case
---@return { addresses: integer[] }[] groups, integer[] all
local function data_lines(case)
  local groups, known, all = {}, {}, {}
  for _, site in ipairs(case.sites) do
    if site.data and site.line then
      local key = Case.line_key(site)
      if not known[key] then
        known[key] = { addresses = {} }
        table.insert(groups, known[key])
      end
      table.insert(known[key].addresses, site.address)
      table.insert(all, site.address)
    end
  end
  return groups, all
end

---Recomputes a slice. A cast that is done by shifting left and back has its loss given in the narrow type.
---@param case Case
---@param slice table
---@param addresses integer[]
---@param way table?
---@return table? found
local function recompute(case, slice, addresses, way)
  local found = slice:recompute(addresses, way)
  local loss = found and found.loss
  local site = loss and case.site_at[loss.address]
  if site and site.operation == "slli" and site.immediate >= loss.width // 2 then
    local factor = 1 << site.immediate
    loss.exact, loss.kept = math.floor(loss.exact / factor), math.floor(loss.kept / factor)
    loss.width = loss.width - site.immediate
  end
  return found
end

---Returns the share of a number's error that a recomputed value still has.
---@param found table?
---@param actual number
---@param expected number
---@return number
local function error_left(found, actual, expected)
  if not found or not found.loss or found.value ~= found.value then return math.huge end
  if found.value == expected then return 0 end
  -- An integer is right or wrong, unless it was rounded from a float.
  if math.type(found.loss.exact) == "integer" and math.type(found.value) == "integer" then return math.huge end
  local before = math.abs(actual - expected)
  if before ~= before or before == math.huge then before = math.abs(expected) end
  return math.abs(found.value - expected) / before
end

---@param found table
---@param way table
---@return string kind, string text
local function describe(found, way)
  local loss = found.loss
  local exact, kept = report.number(loss.exact), report.number(loss.kept)
  local round = loss.earlier > 0 and (" in its round %d"):format(loss.earlier + 1) or ""
  if math.type(loss.kept) == "integer" then
    local remedy = way.saturate and "if it saturates" or "with more bits"
    return "lost-bits", ("this %d-bit result is %s and not %s%s; %s"):format(loss.width, kept, exact, round, remedy)
  end
  if math.abs(loss.kept) == math.huge then
    return "lost-bits", ("this %d-bit float overflows%s, at %s; with more bits"):format(loss.width, round, exact)
  end
  local others = found.losses > 1 and (", in the worst of %d roundings"):format(found.losses) or ""
  return "precision", ("this %d-bit float rounds %s to %s%s; with more bits"):format(loss.width, exact, kept, others)
end

---Returns whether the same remedy also cures another wrong element, if one is known.
---@param case Case
---@param addresses integer[]
---@param way table
---@return boolean
local function cures_another(case, addresses, way)
  if not case.other_index then return true end
  case.other_slice = case.other_slice or case.dbg:slice(case.what, case.other_index)
  local found = recompute(case, case.other_slice, addresses, way)
  return error_left(found, case.other_slice.value, case.all_expected:get(case.other_index)) <= CURED
end

---With no expected value, only a wrapped integer or an overflow is worth naming.
---@param case Case
---@param all integer[]
---@return Suspect[]
local function without_expected(case, all)
  local signed = recompute(case, case.slice, all)
  local unsigned = recompute(case, case.slice, all, { unsigned = true })
  local function has_lost(found)
    return found and found.loss and found.value ~= case.actual
      and (math.type(found.loss.kept) == "integer" or math.abs(found.loss.kept) == math.huge)
  end
  if not (has_lost(signed) and has_lost(unsigned)) then return {} end
  local found = unsigned.loss.time > signed.loss.time and unsigned or signed
  local kind, text = describe(found, {})
  return { {
    site = case.site_at[found.loss.address], kind = kind, score = 45, core = found.loss.core, time = found.loss.time,
    message = ("%s the value is %s"):format(text, report.number(found.value)),
  } }
end

---Recomputes with one line's instructions changed in each way, and returns the way that comes nearest. Of two that do
---equally well, the one that loses bits later reads their signs better.
---@param case Case
---@param addresses integer[]
---@return table? found, table way, number left
local function best_way(case, addresses)
  local best, chosen, least = nil, WAYS[1], math.huge
  for _, way in ipairs(WAYS) do
    local found = recompute(case, case.slice, addresses, way)
    local left = error_left(found, case.actual, case.expected)
    if left < least or best and left == least and way.saturate == chosen.saturate
      and found.loss.time > best.loss.time then
      best, chosen, least = found, way, left
    end
    -- The other ways differ only for integers.
    if found and found.loss and math.type(found.loss.kept) == "float" then break end
  end
  return best, chosen, least
end

---Returns whether a site is a conversion that its line does not spell out. An optimiser may have moved it there.
---@param site table
---@return boolean
local function is_implied_conversion(site)
  return site.operation:find("cvt") ~= nil and not (site.source or ""):find("cvt")
end

---Finds the declaration of the narrow variable that a result is for. The result may be moved a few times on its way
---there.
---@param case Case
---@param site table
---@param width integer
---@return table? place, string? name
local function narrow_variable(case, site, width)
  local feeder = is_implied_conversion(site) and case.site_at[site.feeders[1]]
  if feeder and feeder.line then
    local place, name = lines.narrow_declaration(case.dbg, feeder, width)
    if place then return place, name end
  end
  local users = lines.users(case.sites)
  for _ = 1, MAX_MOVES do
    local place, name = lines.narrow_declaration(case.dbg, site, width)
    if place then return place, name end
    site = (users[site.address] or {})[1]
    if not site or not site.line or #site.feeders > 1 then return nil end
  end
end

---@param case Case
---@return Suspect[]
return function(case)
  local groups, all = data_lines(case)
  if case.neighbour or #groups * case.slice.size > MAX_WORK then return {} end
  if not case.expected then return without_expected(case, all) end
  local is_rounding = error_left(recompute(case, case.slice, all), case.actual, case.expected) <= CURED
  local suspects = {}
  -- An optimiser may spread one narrow computation over several lines, so all of them together are tried last.
  table.insert(groups, { addresses = all, is_all = true })
  for _, group in ipairs(groups) do
    if group.is_all and #suspects > 0 then break end
    local found, way, left = best_way(case, group.addresses)
    local is_cure = left <= CURED and cures_another(case, group.addresses, way)
    if found and (is_cure or left <= IMPROVED and is_rounding) then
      local site, kind, text = case.site_at[found.loss.address], describe(found, way)
      local verdict = left == 0 and "as expected" or "where " .. report.number(case.expected) .. " is expected"
      local suspect = {
        site = site, kind = kind, core = found.loss.core, time = found.loss.time,
        message = ("%s the value is %s, %s"):format(text, report.number(found.value), verdict),
        score = is_cure and (group.is_all and 58 or 80) or 60 - 30 * left, is_cure = is_cure and not group.is_all,
        is_conclusive = not group.is_all and not case.has_race and case:is_right(found.value),
      }
      local declaration, name = narrow_variable(case, site, found.loss.width)
      if not declaration and is_implied_conversion(site) then suspect.is_conclusive = false end
      if declaration and declaration.line ~= site.line then
        local message = ("`%s` is too narrow: on line %d, %s"):format(name, site.line, suspect.message)
        table.insert(suspects, setmetatable({ site = declaration, message = message,
          score = suspect.score + DECLARATION_BONUS }, { __index = suspect }))
      end
      table.insert(suspects, suspect)
    end
  end
  return suspects
end

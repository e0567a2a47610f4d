-- Does the number use other inputs than a right one does? Is an input or a result left that reaches no output?

local lines = require("kscript.causes.lines")

---A result counts as dropped if less than this share of its instruction's runs reach the output.
local KEPT_SHARE = 0.6

---@param input table
---@return string
local function name(input)
  if input.first == input.last then return ("`%s`"):format(input.first) end
  return ("`%s` to `%s`"):format(input.first, input.last)
end

---Names the first of some inputs, and says whether there are more.
---@param inputs table[]
---@return string
local function names(inputs) return name(inputs[1]) .. (#inputs > 1 and " and others" or "") end

---@param inputs table[]
---@param variable string?
---@return table[]
local function of_variable(inputs, variable)
  local found = {}
  for _, input in ipairs(inputs) do
    if input.variable == variable then table.insert(found, input) end
  end
  return found
end

---Lists the loops that decide how often an instruction runs, the innermost first.
---@param case Case
---@param site table?
---@return table[]
local function loops_of(case, site)
  site = case:own(site)
  local loops = site and lines.loops_around(case.dbg, site) or {}
  for _, address in ipairs(site and #loops == 0 and site.guards or {}) do
    local guard = case.site_at[address]
    if guard.line and guard.operation:find("^b") and (not loops[1] or guard.latest > loops[1].latest) then
      loops[1] = guard
    end
  end
  return loops
end

---Lists the computations that take the data of one load by two ways, as they do when one operand stands for another.
---@param case Case
---@param reader table
---@return table[]
local function double_uses(case, reader)
  local found = {}
  for _, site in ipairs(case.sites) do
    local ways, is_near = 0, site.data and site.line and site.func == reader.func
    for _, address in ipairs(is_near and #site.operands > 1 and site.feeders or {}) do
      local upstream = case:upstream({ address })
      ways = ways + (upstream[reader.address] and not upstream[site.address] and 1 or 0)
    end
    local operands = is_near and site.operands or {}
    local is_repeated = #operands > 1 and operands[1] ~= 0
      and (operands[1] == operands[2] or operands[1] == operands[3])
    if ways > 1 or is_repeated then table.insert(found, site) end
  end
  table.sort(found, function(a, b) return a.time < b.time end)
  return found
end

---@param inputs table[]
---@return integer
local function total_size(inputs)
  local size = 0
  for _, input in ipairs(inputs) do size = size + input.size end
  return size
end

---Compares what is read of one variable.
---@param case Case
---@param read table[] What the number uses.
---@param extra table[] What it uses and the right value does not.
---@param missing table[] What only the right value uses, of this variable or else of any.
---@param suspects Suspect[]
local function compare_inputs(case, read, extra, missing, suspects)
  local example = extra[1] or read[1]
  local reader = case:own(case.site_at[example.reader])
  if not reader or #extra + #missing == 0 then return end
  local message
  if #extra == 0 then
    message = ("leaves out %s, which the right value uses"):format(names(missing))
  elseif #missing == 0 then
    message = ("reads %s, which the right value does not use"):format(names(extra))
  else
    message = ("reads %s, where the right value uses %s"):format(names(extra), names(missing))
  end
  local function suspect(site, kind, score, lead)
    table.insert(suspects, { site = site, kind = kind, score = score, message = lead .. message, is_symptom = true })
  end
  -- A load that runs more often than there are elements reads some of them twice, so its loop is not short.
  local is_repeated = reader.width and reader.uses * reader.width > 8 * total_size(read)
  local is_miscounted = total_size(extra) ~= total_size(missing) and not is_repeated
  for index, loop in ipairs(is_miscounted and loops_of(case, reader) or {}) do
    local score = (#extra == 0 or #missing == 0) and (total_size(read) > (reader.width or 64) // 8 and 54 or 40) or 36
    suspect(loop, "dropped-work", score - 5 * (index - 1), "this loop ")
  end
  for index, site in ipairs(#extra == 0 and double_uses(case, reader) or {}) do
    suspect(site, "operand", 50 - 4 * index, "this uses one input twice, and so ")
  end
  suspect(reader, "wrong-input", #extra > 0 and 50 or 40, "this ")
  for index, site in ipairs(lines.declarations_behind(case.dbg, reader)) do
    suspect(site, "wrong-input", (#extra > 0 and 49 or 39) - index,
      ("this goes into the address on line %d, which "):format(reader.line))
  end
end

---@param case Case
---@return Suspect[]
local function against_reference(case)
  local reference = case:right_slice()
  if not reference or reference.cut or case.slice.cut then return {} end
  local ours, extra, missing = case.slice:inputs(), case.slice:inputs(reference), reference:inputs(case.slice)
  local theirs, suspects, seen, ignored = reference:inputs(), {}, {}, {}
  for _, input in ipairs(missing) do
    if input.variable and not input.variable:find("^%.L") and #of_variable(ours, input.variable) == 0 then
      table.insert(ignored, input)
    end
  end
  for _, input in ipairs(ours) do
    local variable = input.variable
    -- A variable that only one of the two reads is a table or a constant of its own.
    if variable and not seen[variable] and #of_variable(theirs, variable) > 0 then
      local own_missing = of_variable(missing, variable)
      compare_inputs(case, of_variable(ours, variable), of_variable(extra, variable),
        #own_missing > 0 and own_missing or ignored, suspects)
    end
    seen[variable or ""] = true
  end
  return suspects
end

---@param case Case
---@param whole table
---@return Suspect[]
local function unread(case, whole)
  local suspects, gaps, ends = {}, whole:unread(), {}
  for _, input in ipairs(whole:inputs()) do ends[input.address + input.size] = true end
  for _, gap in ipairs(gaps) do
    local is_only_gap = ends[gap.address] and gap.first and #of_variable(gaps, gap.variable) == 1
    local loop = is_only_gap and loops_of(case, case.site_at[gap.reader])[1]
    if loop then
      table.insert(suspects, {
        site = loop, kind = "dropped-work", score = 40, time = gap.time, is_symptom = true,
        message = ("this stops just before %s, which no output uses"):format(name(gap)),
      })
    end
  end
  return suspects
end

---Finds arithmetic whose results mostly reach no output, and blames a constant that keeps overwriting them.
---@param case Case
---@param whole table
---@return Suspect[]
local function discarded(case, whole)
  local all, suspects = {}, {}
  for _, site in ipairs(whole:sites()) do all[site.address] = site end
  local function is_dropped(site)
    return all[site.address] and all[site.address].uses < KEPT_SHARE * all[site.address].runs
  end
  for _, site in ipairs(case.sites) do
    local operation = site.operation or ""
    if site.data and site.line and (operation:find("add") or operation:find("macc")) and #site.feeders > 1
      and is_dropped(site) then
      local lost, total = all[site.address].runs - all[site.address].uses, all[site.address].runs
      local waste = ("%d of the %d results of line %d reach no output"):format(lost, total, site.line)
      local upstream, culprit = case:upstream(site.feeders), nil
      for _, other in ipairs(case.sites) do
        local is_reset = upstream[other.address] and other.constant and other.value == 0 and #other.feeders == 0
          and other.line and other.line ~= site.line and is_dropped(other)
        if is_reset then culprit = other end
      end
      local message = "this zeroes the sum again, so " .. waste
      suspects[1] = culprit and { site = culprit, kind = "dropped-work", score = 58, message = message }
      break
    end
  end
  return suspects
end

---@param case Case
---@return table? site
local function last_store(case)
  local store
  for _, site in ipairs(case.sites) do
    if site.data and (not store or site.latest > store.latest) then store = site end
  end
  return case:own(store)
end

---Suspects the last store of the element if its results overwrite each other, while other elements get none.
---@param case Case
---@param whole table
---@return Suspect[]
local function misplaced(case, whole)
  local store, writers, unwritten = last_store(case), whole.buffer:writers(), 0
  for index = 0, writers.count - 1 do unwritten = unwritten + (writers:get(index) < 0 and 1 or 0) end
  if unwritten == 0 or not store then return {} end
  for _, site in ipairs(whole:sites()) do
    if site.address == store.address and site.uses < site.runs then
      local message = ("this stores to some elements more than once, and to %d never"):format(unwritten)
      return { { site = store, kind = "wrong-input", score = 66, message = message, is_symptom = true } }
    end
  end
  return {}
end

---@param case Case
---@return Suspect[]
return function(case)
  local suspects, whole = case.neighbour and {} or against_reference(case), case:whole_slice()
  local is_explained = #suspects > 0 or case.neighbour
  for _, ask in ipairs(whole and (is_explained and { misplaced, discarded } or { misplaced, discarded, unread })
    or {}) do
    for _, suspect in ipairs(ask(case, whole)) do table.insert(suspects, suspect) end
  end
  for index, loop in ipairs(case.neighbour and loops_of(case, last_store(case)) or {}) do
    local message = "this loop never comes to the element"
    table.insert(suspects, { site = loop, kind = "dropped-work", score = 45 - 5 * index, message = message })
  end
  return suspects
end

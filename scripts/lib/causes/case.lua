-- What is known about one wrong number: its slice, what it should be, and a right run to compare it with.

local lines = require("kscript.causes.lines")

---The slice of a whole buffer is taken only up to this many elements times values, and this length of the run.
local MAX_WHOLE_SIZE, MAX_WHOLE_TIME = 20000000, 100000000

---@class Question
---@field dbg table
---@field what table|string A buffer, a value or an expression.
---@field index (integer|integer[])?
---@field expected number? What the number should be.
---@field all_expected table? A tensor with what the whole buffer should be.
---@field mismatches integer? How many elements differ from that tensor.
---@field other_index integer? Another element that is wrong.
---@field rtol number?
---@field atol number?
---@field reference table? A buffer of the same debugger, which a reference function has filled.
---@field good { dbg: table, buffer: table }? The same buffer in a run that is right.
---@field neighbour integer? If nothing wrote the element, the nearest one that was written. Its slice is used.
---@field has_race boolean? Whether the result may depend on timing, so that any change may cure it by luck.

---@class Case: Question
---@field slice table
---@field actual number
---@field sites table[] The slice's sites, by address.
---@field site_at table<integer, table>
local Case = {}
Case.__index = Case

---@param place { file: string?, line: integer?, func: string? }
---@return string
function Case.line_key(place) return ("%s:%s"):format(place.file or place.func, place.line) end

---@param question Question
---@return Case
function Case.new(question)
  local case = setmetatable({}, Case)
  for key, value in pairs(question) do case[key] = value end
  case.slice = question.dbg:slice(question.what, question.neighbour or question.index)
  case.actual = question.neighbour and question.what:read():get(question.index) or case.slice.value
  case.sites, case.site_at = case.slice:sites(), {}
  for _, site in ipairs(case.sites) do case.site_at[site.address] = site end
  lines.correct(case.sites)
  return case
end

---Returns whether a number is as good as the expected one.
---@param value number?
---@param expected number?
---@return boolean
function Case:is_right(value, expected)
  expected = expected or self.expected
  if not value or not expected then return false end
  return value == expected or math.abs(value - expected) <= (self.atol or 0) + (self.rtol or 0) * math.abs(expected)
end

---Returns the site itself if the user wrote it, and otherwise the user's call that led to it.
---@param site table?
---@return table?
function Case:own(site)
  local due, seen = { site }, {}
  for _, next_site in ipairs(due) do
    if next_site.line then return next_site end
    for _, address in ipairs(next_site.guards or {}) do
      if not seen[address] then table.insert(due, self.site_at[address]) end
      seen[address] = true
    end
  end
end

---Returns the set of the addresses of some sites, and of all that feed those with data.
---@param addresses integer[]
---@return table<integer, true>
function Case:upstream(addresses)
  local due, found = table.move(addresses, 1, #addresses, 1, {}), {}
  for _, address in ipairs(due) do
    if not found[address] then
      found[address] = true
      local feeders = self.site_at[address].feeders or {}
      table.move(feeders, 1, #feeders, #due + 1, due)
    end
  end
  return found
end

---Names the kind of bug that a mistake in an instruction is, by what the instruction does for the number.
---@param site table
---@return "operand"|"wrong-input"|"dropped-work"
function Case:kind_of(site)
  if site.data then return "operand" end
  if not self.addressing then
    local choosers = {}
    for _, user in ipairs(self.sites) do
      for _, address in ipairs(user.data and user.choosers or {}) do
        if not (self.site_at[address].operation or ""):find("^vset") then table.insert(choosers, address) end
      end
    end
    self.addressing = self:upstream(choosers)
  end
  return self.addressing[site.address] and "wrong-input" or "dropped-work"
end

---Returns the slice of the same element in the good run, or as the reference function has made it.
---@return table?
function Case:right_slice()
  if self.right == nil and self.good then
    self.right = self.good.dbg:slice(self.good.buffer, self.neighbour or self.index)
  elseif self.right == nil and self.reference then
    -- The expected buffer may belong to another debugger, which is not known here.
    local is_own, slice = pcall(self.dbg.slice, self.dbg, self.reference, self.neighbour or self.index)
    self.right = is_own and slice
  end
  return self.right or nil
end

---Returns the slice of the whole buffer, unless that would be incomplete.
---@return table?
function Case:whole_slice()
  if self.whole == nil then
    local buffer = self.slice.buffer
    local is_small = buffer and not self.slice.cut and not self.slice.trimmed and self.dbg:time() <= MAX_WHOLE_TIME
      and buffer:read().count * self.slice.size <= MAX_WHOLE_SIZE
    local whole = is_small and self.dbg:slice(buffer)
    self.whole = whole and not whole.cut and not whole.trimmed and whole or false
  end
  return self.whole or nil
end

return Case

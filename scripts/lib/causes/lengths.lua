-- Was a shorter `vl` granted than was asked for, with the answer never read?

---@param site table
---@return boolean
local function sets_length(site) return (site.operation or ""):find("^vset") ~= nil end

---Returns whether the number is right at a VLEN that grants all that was asked for.
---@param case Case
---@param factor number
---@return integer? vlen
local function curing_vlen(case, factor)
  local vlen = 8 * case.dbg:register("vlenb") << math.ceil(math.log(factor, 2))
  local is_run, outcome = pcall(case.slice.trial, case.slice, {},
    { vlen = vlen, expected = case.all_expected, rtol = case.rtol, atol = case.atol })
  if not is_run or outcome.ending ~= "done" then return nil end
  return (outcome.mismatches == 0 or not outcome.mismatches and case:is_right(outcome.value)) and vlen or nil
end

---@param case Case
---@return Suspect[]
return function(case)
  -- A compiler repeats a request with no result, so one that is read anywhere in a function excuses the others.
  local reads_answer = {}
  for _, site in ipairs(case.sites) do
    if site.func and sets_length(site) and site.rd ~= "x0" and site.rs1 ~= "x0" then reads_answer[site.func] = true end
  end
  local suspects = {}
  for _, site in ipairs(case.sites) do
    local asked = site.line and site.uses > 0 and sets_length(site) and site.rs1 ~= "x0" and site.operands[1]
    if asked and asked > site.value and site.value > 0 and not reads_answer[site.func] then
      local vlen = #suspects == 0 and case.expected and curing_vlen(case, asked / site.value)
      local proof = vlen and ("; at VLEN %d the values are right"):format(vlen) or ""
      table.insert(suspects, {
        site = site, kind = "short-vl", score = vlen and 85 or 50, is_cure = vlen and true or false,
        message = ("this asks for %d lanes, is given %d, and never reads the answer%s")
          :format(asked, site.value, proof),
      })
    end
  end
  if #suspects == 1 then suspects[1].is_conclusive = not case.has_race end
  return suspects
end

-- Lists the small changes to an instruction that stand for small changes to its line: another constant, bound,
-- operation, operand, rounding or policy.

local edits = {}

---@class Edit
---@field change fun(site: table): table Makes the change for one copy of the instruction.
---@field second_change table? A further change. With no `address`, it is to the same instruction.
---@field tier integer Edits of tier 1 are tried first, and those of tier 3 only if no other has cured.
---@field weight number How common the mistake is that the edit undoes, from 0 to 10.
---@field text string What is different, as in "with 1 in place of 0".
---@field kind string? The kind of the cause, if the edit tells it.
---@field stated number[]? The numbers by which the source may state the constant that the edit changes.
---@field is_single boolean? Whether the edit names a register, and so suits only one copy.

---Each of these lists has operations that get mistaken for each other. A list may start with the kind of that mistake.
local ALIKE = {
  { "add", "sub" }, { "addw", "subw" }, { "mul", "add" }, { "mulw", "addw" }, { "and", "or", "xor" }, { "min", "max" },
  { "div", "rem" }, { "divw", "remw" }, { "divu", "remu" }, { "divuw", "remuw" },
  { "sh1add", "sh2add", "sh3add", "add" }, { "beq", "bne" }, { "blt", "bge" }, { "bltu", "bgeu" }, { "slli", "srli" },
  { "slliw", "srliw" }, { "fadd", "fsub", "fmul" }, { "fmul", "fdiv" }, { "fmin", "fmax" },
  { "fmadd", "fmsub", "fnmsub", "fnmadd" }, { "flt", "fle" }, { "vadd", "vsub", "vrsub" }, { "vand", "vor", "vxor" },
  { "vmin", "vmax" }, { "vminu", "vmaxu" }, { "vsll", "vsrl" }, { "vwadd", "vwsub" }, { "vwaddu", "vwsubu" },
  { "vmacc", "vnmsac", "vmadd" }, { "vfadd", "vfsub", "vfrsub", "vfmul" }, { "vfmul", "vfdiv", "vfrdiv" },
  { "vfmin", "vfmax" }, { "vfmacc", "vfmsac", "vfnmsac", "vfmadd" }, { "vfwmacc", "vfwnmsac" },
  { "vredsum", "vredmax", "vredmin" }, { "vredmaxu", "vredminu" }, { "vfredusum", "vfredmax", "vfredmin" },
  { "vmseq", "vmsne" }, { "vmslt", "vmsle", "vmsgt" }, { "vmsltu", "vmsleu", "vmsgtu" },
  { "vmflt", "vmfle", "vmfgt", "vmfge" }, { "vslideup", "vslidedown" }, { "vslide1up", "vslide1down" },
  { "vfslide1up", "vfslide1down" }, { kind = "precision", "vsra", "vssra" }, { kind = "precision", "vsrl", "vssrl" },
  { kind = "precision", "vfcvt", "vfcvt.rtz" }, { kind = "precision", "vfncvt", "vfncvt.rtz", "vfncvt.rod" },
  { kind = "precision", "vfwcvt", "vfwcvt.rtz" }, { kind = "lost-bits", "vnsra", "vnclip" },
  { kind = "lost-bits", "vnsrl", "vnclipu" }, { kind = "lost-bits", "vadd", "vsadd", "vsaddu" },
  { kind = "lost-bits", "vsub", "vssub", "vssubu" }, { kind = "lost-bits", "lb", "lbu" },
  { kind = "lost-bits", "lh", "lhu" }, { kind = "lost-bits", "lw", "lwu" }, { kind = "lost-bits", "srai", "srli" },
  { kind = "lost-bits", "sraiw", "srliw" }, { kind = "lost-bits", "sra", "srl" },
  { kind = "lost-bits", "vsra", "vsrl" }, { kind = "lost-bits", "vnsra", "vnsrl" },
  { kind = "lost-bits", "vsext", "vzext" }, { kind = "lost-bits", "vnclip", "vnclipu" },
  { kind = "lost-bits", "vmin", "vminu" }, { kind = "lost-bits", "vmax", "vmaxu" },
  { kind = "lost-bits", "vwadd", "vwaddu" }, { kind = "lost-bits", "vwsub", "vwsubu" },
  { kind = "lost-bits", "vdiv", "vdivu" }, { kind = "lost-bits", "vwmul", "vwmulu", "vwmulsu" },
  { kind = "lost-bits", "vwmacc", "vwmaccu", "vwmaccsu" }, { kind = "lost-bits", "vwredsum", "vwredsumu" },
  { kind = "lost-bits", "blt", "bltu" }, { kind = "lost-bits", "bge", "bgeu" },
}
local ACCESS_SIZES = {
  lb = 1, lbu = 1, sb = 1, lh = 2, lhu = 2, sh = 2, flh = 2, fsh = 2, lw = 4, lwu = 4, sw = 4, flw = 4, fsw = 4,
  ld = 8, sd = 8, fld = 8, fsd = 8,
}
local VXRM_NAMES = { [0] = "rnu", "rne", "rdn", "rod" }
local FRM_NAMES = { [0] = "rne", "rtz", "rdn", "rup", "rmm" }
local TAIL_AGNOSTIC, MASK_AGNOSTIC = 0x40, 0x80

---@param site table
---@return boolean
local function is_on_stack(site)
  return site.rs1 == "x2" or site.rs1 == "x8" and site.immediate and site.immediate < 0
end

---Returns whether an instruction only serves the calling convention or the layout of memory.
---@param site table
---@return boolean
function edits.is_plumbing(site)
  local operation = site.operation or "ecall"
  return site.rd == "x2" or site.rd == "x1" or site.rs2 == "x1" or operation:find("^j") ~= nil or operation == "auipc"
    or operation == "ecall" or operation:find("^vs%dr") ~= nil or operation == "csrrs"
end

---Returns the edit that adds to an instruction's immediate.
---@param site table
---@param amount integer
---@param weight number
---@return Edit
function edits.shifted(site, amount, weight)
  local old, stated = site.immediate, { site.immediate }
  -- An optimiser makes a shift of a factor or a divisor.
  if site.operation:find("^s[lr][la]i") and old < 31 then table.insert(stated, 1 << old) end
  return {
    tier = 1, weight = weight, stated = stated,
      text = ("with %d in place of the constant %d"):format(old + amount, old),
    change = function(copy) return { immediate = copy.immediate + amount } end,
  }
end

---@param site table
---@param add fun(edit: Edit)
local function of_immediate(site, add)
  local operation, old = site.operation, site.immediate
  if ACCESS_SIZES[operation] then
    for _, sign in ipairs(is_on_stack(site) and {} or { 1, -1 }) do
      local edit = edits.shifted(site, sign * ACCESS_SIZES[operation], 4)
      edit.stated = nil
      edit.text, edit.kind = sign > 0 and "one element further on" or "one element further back", "wrong-input"
      add(edit)
    end
  elseif operation == "csrrwi" then
    local names = site.instruction:find("vxrm") and VXRM_NAMES or FRM_NAMES
    for mode = 0, #names do
      local edit = edits.shifted(site, mode - old, 8)
      edit.stated = nil
      edit.text, edit.kind = ("with the rounding mode %s in place of %s"):format(names[mode], names[old]), "precision"
      if mode ~= old then add(edit) end
    end
  elseif not operation:find("^b[^cs]") and operation ~= "vsetvli" and operation ~= "lui" and not is_on_stack(site) then
    -- A move has the immediate 0, which no line states.
    local is_stated = old ~= 0 or site.rs1 == "x0" or not operation:find("^addi")
    local seen = { [old] = true }
    for index, new in ipairs({ old + 1, old - 1, 2 * old, old // 2, 0, -old, old + 2, old - 2, old + 4, old - 4 }) do
      if not seen[new] then
        add(edits.shifted(site, new - old, (is_stated and 9 or 4) - math.min(index - 1, 6) // 2))
      end
      seen[new] = true
    end
  end
end

---@param site table
---@param add fun(edit: Edit)
local function of_operation(site, add)
  local stem, rest = site.operation:match("^([^.]*%.r[to][zd])(.*)")
  if not stem then stem, rest = site.operation:match("^([^.]*)(.*)") end
  for _, alike in ipairs(ALIKE) do
    local is_listed = false
    for _, name in ipairs(alike) do is_listed = is_listed or name == stem end
    for _, name in ipairs(is_listed and alike or {}) do
      local is_inverse = not alike.kind and stem:find("^b")
      if name ~= stem then
        add({
          tier = 1, weight = is_inverse and 3 or 7, kind = alike.kind,
          text = is_inverse and "with the opposite condition" or ("with `%s` in place of `%s`"):format(name, stem),
          change = function() return { operation = name .. rest } end,
        })
      end
    end
  end
  for mode = 0, stem == "fcvt" and #FRM_NAMES or -1 do
    add({
      tier = 1, weight = 7, kind = "precision", text = "with the rounding mode " .. FRM_NAMES[mode],
      change = function() return { rounding = mode } end,
    })
  end
  for bit, text in ipairs(stem:find("^vseti?vli") and { "tail", "mask" } or {}) do
    add({
      tier = 1, weight = 6, text = ("with the other %s policy"):format(text),
      change = function() return { invert_vtype = bit == 1 and TAIL_AGNOSTIC or MASK_AGNOSTIC } end,
    })
  end
end

---Returns the edit that adds to the zero which a store or a vector instruction takes from `x0`, if it takes one.
---@param site table
---@param amount integer
---@return Edit?
local function other_than_zero(site, amount)
  local field = ACCESS_SIZES[site.operation] and site.rs2 == "x0" and "rs2"
    or site.operation:find("^vmv") and site.rs1 == "x0" and "rs1"
  return field and {
    tier = 1, weight = 9, stated = { 0 }, text = ("with %d in place of the constant 0"):format(amount),
    change = function() return { add = amount, to = field } end,
  } or nil
end

---Adds the edits that make a bound, a length or a result one more or one less.
---@param site table
---@param add fun(edit: Edit)
local function off_by_one(site, add)
  local operation = site.operation
  local target, what, tier, weight
  if operation:find("^b[lgne]") then
    target, what, tier, weight = site.rs2 == "x0" and "rs1" or "rs2", "bound", 1, 6
  elseif operation == "vsetvli" and site.rs1 ~= "x0" then
    target, what, tier, weight = "rs1", "length", 2, 3
  elseif site.rd and site.rd:find("^x") and site.rs2 and not operation:find("^v") then
    target, what, tier, weight = "rd", "result", 2, 3
  end
  for _, amount in ipairs(target and { 1, -1 } or {}) do
    add({
      tier = tier, weight = weight, text = ("with this %s one %s"):format(what, amount > 0 and "higher" or "lower"),
      change = function() return { add = amount, to = target } end,
    })
  end
end

---Adds the edits that use another variable: another stack slot, or another register.
---@param site table
---@param neighbours table[] The sites of the same function.
---@param add fun(edit: Edit)
local function of_operands(site, neighbours, add)
  local function number(register) return tonumber(register:sub(2)) end
  local function other_operand(tier, weight, change)
    add({
      tier = tier, weight = weight, text = "with another operand", is_single = true,
      change = function() return change end,
    })
  end
  local size, seen = ACCESS_SIZES[site.operation], { [site.immediate or ""] = true, x2 = true, x1 = true }
  if site.operation:find("^vl%dr") then
    -- Unoptimised code keeps each vector variable in a stack slot, whose address it computes.
    for _, other in ipairs(site.slot and neighbours or {}) do
      if other.slot and other.core == site.core and other.slot ~= site.slot and not seen[other.slot] then
        seen[other.slot] = true
        local change = { add = other.slot - site.slot, to = "rs1" }
        add({
          tier = 2, weight = 5, text = "with another vector variable", is_single = true,
          change = function() return change end,
        })
      end
    end
    return
  elseif size and is_on_stack(site) then
    for _, other in ipairs(site.rd and neighbours or {}) do
      local is_alike = ACCESS_SIZES[other.operation] and other.rd and other.rd:byte() == site.rd:byte()
      if is_alike and other.rs1 == site.rs1 and not seen[other.immediate] then
        seen[other.immediate] = true
        other_operand(2, 5, { operation = other.operation, immediate = other.immediate })
      end
    end
    return
  end
  if site.rs1 and site.rs2 and site.rs1 ~= site.rs2 and site.rs1:byte() == site.rs2:byte() and not size then
    other_operand(2, 5, { rs1 = number(site.rs2), rs2 = number(site.rs1) })
  end
  for _, other in ipairs(neighbours) do
    for _, register in ipairs({ other.rd or "x1", other.rs1 or "x1", other.rs2 or "x1" }) do
      for _, field in ipairs(seen[register] and {} or { "rs1", "rs2", "rs3" }) do
        if site[field] and site[field] ~= register and site[field]:byte() == register:byte() then
          other_operand(register:find("^x") and 3 or 2, 4, { [field] = number(register) })
        end
      end
      seen[register] = true
    end
  end
end

---Adds the edits that use a variable in place of a constant. For a bound, code often holds the constant less one.
---@param neighbours table[] The sites of the function that has the constant.
---@param add fun(edit: Edit)
local function of_constant(neighbours, add)
  local seen = {}
  for _, other in ipairs(neighbours) do
    local is_variable = ACCESS_SIZES[other.operation] and other.rd and other.rd:find("^x") and is_on_stack(other)
    if is_variable and not seen[other.immediate] then
      seen[other.immediate] = true
      local change = { operation = other.operation, immediate = other.immediate, rs1 = tonumber(other.rs1:sub(2)) }
      for _, less in ipairs({ 0, 1 }) do
        add({
          tier = 2, weight = 5, is_single = true, change = function() return change end,
          second_change = less > 0 and { add = -less } or nil,
          text = "with a variable in place of the constant",
        })
      end
    end
  end
end

---Adds the edit that leaves a number as it is, where a division and then a multiplication round it down.
---@param site table
---@param neighbours table[] The sites of the same function.
---@param add fun(edit: Edit)
local function without_rounding_down(site, neighbours, add)
  for _, other in ipairs(neighbours) do
    local is_division = other.line == site.line and other.address < site.address and other.operation:find("^div")
    if is_division and (other.rd == site.rs1 or other.rd == site.rs2) then
      local quotient = tonumber(other.rd:sub(2))
      add({
        tier = 1, weight = 9, text = "without rounding down by this division and multiplication",
        change = function() return { operation = "add", rs1 = quotient, rs2 = 0 } end,
        second_change = { address = other.address, operation = "add", rs2 = 0 },
      })
    end
  end
end

---Lists the edits of one instruction.
---@param site table
---@param neighbours table[] The sites of the same function.
---@return Edit[]
function edits.of(site, neighbours)
  local list = {}
  local function add(edit) table.insert(list, edit) end
  if site.immediate then of_immediate(site, add) end
  of_operation(site, add)
  off_by_one(site, add)
  for _, amount in ipairs({ 1, -1, 2, 4 }) do list[#list + 1] = other_than_zero(site, amount) end
  if site.uses > 0 then of_operands(site, neighbours, add) end
  if site.uses > 0 and site.operation == "addi" and site.rs1 == "x0" then of_constant(neighbours, add) end
  if site.operation:find("^mulw?$") then without_rounding_down(site, neighbours, add) end
  return list
end

return edits

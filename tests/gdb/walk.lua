-- Walks through `work` by repeating the given calls, and prints each stop's frames and scalars as walk.py does.
local args = ks.args()
local dbg = ks.load(args[1])

local function scalars(name, value, is_member)
  if value.kind == "record" or value.kind == "array" then
    local ok, children = pcall(value.children, value)
    for _, child in ipairs(ok and children or {}) do
      scalars(name .. (value.kind == "record" and "." or "") .. child.name, child, true)
    end
  elseif not (is_member and value.type:find("&$")) then
    local ok, data = pcall(value.get, value)
    if not ok then return print("absent", name, data:match("here: (.*)") or "unreadable") end
    if type(data) == "boolean" then data = tonumber(value:format({ base = 16 })) end
    print("value", name, math.type(data) == "float" and ("%.17g"):format(data):gsub("-nan", "nan") or data)
  end
end

---Where in its function an instruction is, by the assembly alone.
local function part(pc)
  local ahead = dbg:disassemble(pc, 16)
  for _, instruction in ipairs(ahead[1].offset > 0 and ahead or {}) do
    local text = instruction.text
    if text == "ret" or text:find("^j%s.*<[^+]*>$") then return "epilogue" end
    if not (text:find("^f?ld%s.*%(sp%)") or text:find("^addi%s+sp")) then break end
  end
  return ahead[1].offset == 0 and "entry" or "body"
end

dbg:breakpoint(dbg:address("&work"), { once = true })
local stop = dbg:resume()
for count = 0, math.huge do
  if not stop.pc or stop.func == "_start" then break end
  print("stop", stop.pc, part(stop.pc))
  for _, frame in ipairs(dbg:backtrace()) do
    if frame.func == "_start" then break end
    print("frame", frame.func, frame.line, frame.inlined and "inlined" or frame.tail_call and "tail" or "real")
    for _, values in ipairs({ frame:arguments(), frame:variables() }) do
      for _, value in ipairs(values) do scalars(value.name, value) end
    end
  end
  stop = dbg[args[2 + count % (#args - 1)]](dbg)
end

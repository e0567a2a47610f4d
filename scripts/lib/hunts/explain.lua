-- The search behind `dbg:explain`, which gives only the causes of one number.

local causes = require("kscript.causes.init")
local fail = require("kscript.console.common").fail

---@param options { dbg: table, what: table|string, index: any, expected: any }
---@return Cause[]
return function(options)
  local question, expected = options, options.expected
  local class = getmetatable(expected)
  if getmetatable(options.what) == "buffer" and options.index == nil then
    fail("which element of `%s`? Give its index too", options.what.name)
  elseif (class == "buffer" or class == "tensor") and getmetatable(options.what) == "buffer" then
    question.all_expected = class == "buffer" and expected:read() or expected
    question.expected = question.all_expected:get(options.index)
    question.mismatches = ks.compare(options.what, question.all_expected).mismatches
    question.reference = class == "buffer" and expected or nil
  elseif expected ~= nil and type(expected) ~= "number" then
    fail("`expected` should be a number, or for a buffer's element a tensor or a buffer")
  end
  return (causes.find(question))
end

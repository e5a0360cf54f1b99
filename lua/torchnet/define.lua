-- Classes whose constructors take their arguments in order or by name, and keep them as fields.

local argcheck = require("argcheck")
local tnt, torch = require("torchnet"), require("torch")

local pairs = pairs

local define = {}

---@param signature string such as "dataset:tnt.Dataset size:number?", where "?" makes one optional
---@return fun(...): table check gives the arguments by name
function define.arguments(signature)
  local rules = { pack = true }
  for name, kind, optional in signature:gmatch("(%w+):([%w.]*)(%??)") do
    rules[#rules + 1] = { name = name, type = kind ~= "" and kind or nil, opt = optional ~= "" }
  end
  -- A lone table names the arguments, even where the first of them is a table.
  rules.noordered = rules[1] and rules[1].type == "table"
  return argcheck(rules)
end

---@param name string
---@param parent? string
---@param signature string
---@param start? fun(self: any) runs once the fields are set
---@return any class
function define.class(name, parent, signature, start)
  local class = torch.class("tnt." .. name, parent and "tnt." .. parent, tnt)
  local check = define.arguments(signature)
  function class:__init(...)
    for key, value in pairs(check(...)) do
      -- An argument may have the name of a method.
      self[class[key] and "_" .. key or key] = value
    end
    if start then
      start(self)
    end
  end
  return class
end

return define

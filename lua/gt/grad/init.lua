-- gt.grad: reverse-mode automatic differentiation.

local call = require("gt.grad.call")
local fields = require("gtrun.base.fields")
local tape = require("gt.grad.tape")
local trail = require("gt.grad.trail")

local MOST_PLACES = 256

---A loop may make its function anew on each turn. So a new one starts with what the last one from
---the same place in the source has learnt.
---@type table<string, { history: table, dying: table }>
local lessons, places = {}, 0

---Makes the function that gives the gradient of `f`.
---
---It takes the arguments of `f`. It returns the gradient of the first result of `f`, which must have
---one element, with respect to the first argument, and then all the results of `f`. The first
---argument is a tensor or nested tables of them, and the gradient has the same form. All that it
---returns is the caller's, and it does not wait for the device.
---
---Inside `f` shapes broadcast as in NumPy, and a reduction gives a tensor of one element. Tensors from
---outside are constants. The parameters of a module that `f` runs get their gradients as in `backward`.
---@param f fun(parameters: any, ...: any): torch.Tensor, ...: any
---@return fun(parameters: any, ...: any): any, torch.Tensor, ...: any gradient
return function(f, ...)
  fields.atMost("gt.grad", 1, f, ...)
  fields.one("gt.grad", "the argument", fields.callback, f)
  local own, source = tape.new(), debug.getinfo(f, "S")
  local place = source.short_src .. ":" .. source.linedefined
  if not lessons[place] then
    lessons, places = places < MOST_PLACES and lessons or {}, places % MOST_PLACES + 1
    lessons[place] = { history = {}, dying = {} }
  end
  own.lesson, own.trail = lessons[place], trail.new()
  own.history, own.dying = own.lesson.history, own.lesson.dying
  return function(...)
    return call.grad(own, f, ...)
  end
end

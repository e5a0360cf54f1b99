-- threads.safe: a function that only one thread runs at a time.

local errors = require("gtrun.base.errors")
local native = require("threads.native")
local torch = require("torch")

local setmetatable, type = setmetatable, type

---@param func function
---@param mutex? threads.Mutex a new one by default
---@return function safe holds the mutex while `func` runs, and gives it back also after an error
return function(func, mutex)
  if type(func) ~= "function" then
    errors.raise("safe: expected a function, got %s", errors.describe(func))
  elseif mutex ~= nil and torch.type(mutex) ~= "threads.Mutex" then
    errors.raise("safe: expected a threads.Mutex, got %s", errors.describe(mutex))
  end
  local guard = mutex or native.Mutex()
  return function(...)
    guard:lock()
    local _ <close> = setmetatable({}, {
      __close = function()
        guard:unlock()
      end,
    })
    return func(...)
  end
end

-- A table of tests for `torch.Tester`.

local torch = require("torch")

local error, next, setmetatable, tostring = error, next, setmetatable, tostring

---It refuses a name that is used twice.
---@return table<string, function> suite
function torch.TestSuite()
  -- The tests live outside the suite, so that every assignment reaches __newindex. Torch7's
  -- own suites wrap their tests through __tests.
  local tests = {}
  return setmetatable({ __tests = tests }, {
    __testSuite = true,
    __index = tests,
    __newindex = function(_, name, test)
      if tests[name] ~= nil and test ~= nil then
        error("Test " .. tostring(name) .. " is already defined.", 2)
      end
      tests[name] = test
    end,
    __pairs = function()
      return next, tests, nil
    end,
  })
end

return torch.TestSuite

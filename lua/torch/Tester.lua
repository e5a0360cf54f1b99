-- Runs unit tests. A failed assertion is recorded, and the test goes on.

local difference = require("torch.difference")
local torch = require("torch")

local error, getmetatable, ipairs, pairs, pcall = error, getmetatable, ipairs, pairs, pcall
local select, tostring, type, xpcall = select, tostring, type, xpcall
local find, format, rep = string.find, string.format, string.rep
local concat, sort, traceback = table.concat, table.sort, debug.traceback

local LINE_WIDTH = 80

---Every assertion takes a message as its last, optional argument.
---
---```lua
---local tester, suite = torch.Tester(), torch.TestSuite()
---function suite.sum()
---  tester:eq(torch.ones(3):sum(), 3)
---end
---tester:add(suite):run()
---```
---@class torch.Tester
---@field tests table<string, function>
---@field fixtures table<string, function> _setUp and _tearDown
---@field disabledTests table<string, boolean>
---@field errors string[] reports of failures and errors
---@field warnings string[]
---@field countasserts integer
---@field currentTest? string
---@field earlyAbort? boolean
---@field rethrow? boolean
---@field summaryOnly? boolean
---@field _assertTensorEqIgnoresDims boolean
local Tester = torch.class("torch.Tester")

function Tester:__init()
  self.tests, self.fixtures, self.disabledTests = {}, {}, {}
  self.errors, self.warnings, self.countasserts = {}, {}, 0
  self._assertTensorEqIgnoresDims = true
end

---Chooses whether to stop after the first test that fails.
---@param earlyAbort boolean stop after the first test that fails
function Tester:setEarlyAbort(earlyAbort)
  self.earlyAbort = earlyAbort
end

---Chooses whether a test's error ends the run.
---@param rethrow boolean let a test's error through instead of recording it
function Tester:setRethrowErrors(rethrow)
  self.rethrow = rethrow
end

---Chooses whether the report leaves out the details.
---@param summaryOnly boolean leave the details of failures out of the report
function Tester:setSummaryOnly(summaryOnly)
  self.summaryOnly = summaryOnly
end

---@return boolean passed
function Tester:_success()
  self.countasserts = self.countasserts + 1
  return true
end

---@param message string
---@return boolean passed
function Tester:_failure(message)
  self.countasserts = self.countasserts + 1
  self.errors[#self.errors + 1] = traceback((self.currentTest or "") .. "\n" .. message, 2)
  return false
end

---Every assertion ends here, where subclasses such as totem's step in.
---@param passed boolean
---@param message any what went wrong
---@return boolean passed
function Tester:_assert_sub(passed, message)
  if passed then
    return self:_success()
  end
  return self:_failure(message)
end

---@param message string
function Tester:_warning(message)
  self.warnings[#self.warnings + 1] = (self.currentTest or "") .. "\nwarning: " .. message
end

---Reads the optional message and tolerance that end an assertion, in either order.
---@param tolerance number|false the default; false when the assertion takes none
---@param ... any
---@return string? message
---@return number tolerance
local function trailing(tolerance, ...)
  local message, given
  for i = 1, select("#", ...) do
    local value = select(i, ...)
    if type(value) == "string" and not message then
      message = value
    elseif type(value) == "number" and tolerance and not given and value >= 0 then
      given = value
    elseif value ~= nil then
      local allowed = tolerance and "a message and a tolerance of 0 or more" or "a message"
      error(format("Unexpected arguments: expected %s, got %s", allowed, tostring(value)), 3)
    end
  end
  return message, given or tolerance or 0
end

---@param self torch.Tester
---@param problem string|false|nil what went wrong, if anything did
---@param message? string the test's own words
---@return boolean passed
local function record(self, problem, message)
  return self:_assert_sub(not problem, problem and (message and message .. "\n" or "") .. problem)
end

---Checks that a condition holds.
---@param condition any
---@param ... string a message
---@return boolean passed
function Tester:assert(condition, ...)
  if type(condition) ~= "boolean" then
    self:_warning("assert should only be used for booleans, got " .. torch.type(condition))
  end
  local problem = not condition and "the condition is " .. tostring(condition)
  return record(self, problem, (trailing(false, ...)))
end

---@type table<string, { [1]: string, [2]: fun(a: any, b: any): boolean }>
-- stylua: ignore
local RELATIONS = {
  assertlt = { "<", function(a, b) return a < b end },
  assertgt = { ">", function(a, b) return a > b end },
  assertle = { "<=", function(a, b) return a <= b end },
  assertge = { ">=", function(a, b) return a >= b end },
  asserteq = { "==", function(a, b) return a == b end },
  assertne = { "~=", function(a, b) return a ~= b end },
}

for name, relation in pairs(RELATIONS) do
  local symbol, holds = relation[1], relation[2]
  Tester[name] = function(self, a, b, ...)
    if symbol == "~=" and type(a) == type(b) and (type(a) == "table" or type(a) == "userdata") then
      self:_warning("assertne should only be used to compare basic values; ne compares contents")
    end
    local problem = not holds(a, b)
      and format("expected %s %s %s", tostring(a), symbol, tostring(b))
    return record(self, problem, (trailing(false, ...)))
  end
end

---@param self torch.Tester
---@param a any
---@param b any
---@param tolerance number
---@return string? difference
local function compareTensors(self, a, b, tolerance)
  if not (difference.isTensor(a) and difference.isTensor(b)) then
    local which = difference.isTensor(a) and "Second" or "First"
    local got = torch.type(difference.isTensor(a) and b or a)
    error(format("%s argument should be a Tensor, got %s", which, got), 3)
  elseif not self._assertTensorEqIgnoresDims or a:dim() == b:dim() then
    return difference.deep(a, b, tolerance)
  end
  local found = difference.elements(a, b, tolerance)
  if not found then
    local shapes = difference.shape(a) .. " and " .. difference.shape(b)
    self:_warning("the tensors have the same elements but different dimensions: " .. shapes)
  end
  return found
end

local function compareDeep(_, a, b, tolerance)
  return difference.deep(a, b, tolerance)
end

---Makes an assertion `(a, b [, tolerance] [, message])` on contents.
---@param compare fun(self: torch.Tester, a: any, b: any, tolerance: number): string?
---@param default number tolerance
---@param wantSame boolean
---@return fun(self: torch.Tester, a: any, b: any, ...: number|string): boolean
local function comparison(compare, default, wantSame)
  return function(self, a, b, ...)
    local message, tolerance = trailing(default, ...)
    local found = compare(self, a, b, tolerance)
    if wantSame then
      return record(self, found, message)
    end
    return record(self, not found and format("no difference, tolerance=%g", tolerance), message)
  end
end

---`torch.Tester:asserteq(a, b)`, `assertne`, `assertlt`, `assertle`, `assertgt`, `assertge`
---Compares two values with Lua's `==`, `~=`, `<`, `<=`, `>` or `>=`.

---`torch.Tester:eq(a, b [, tolerance])`, `ne`, `assertGeneralEq`, `assertGeneralNe`,
---`assertTableEq`, `assertTableNe`, `assertalmosteq`, `assertTensorEq`, `assertTensorNe`
---Checks that numbers, tensors, storages or tables have equal contents, or that they do not. The
---tolerance is 0 by default, and 1e-16 for the last three. NaN equals nothing.

Tester.eq, Tester.ne = comparison(compareDeep, 0, true), comparison(compareDeep, 0, false)
Tester.assertGeneralEq, Tester.assertGeneralNe = Tester.eq, Tester.ne
Tester.assertTableEq, Tester.assertTableNe = Tester.eq, Tester.ne
Tester.assertalmosteq = comparison(compareDeep, 1e-16, true)
Tester.assertTensorEq = comparison(compareTensors, 1e-16, true)
Tester.assertTensorNe = comparison(compareTensors, 1e-16, false)

---Checks that `f` raises an error that `accepts` accepts.
---@param f function
---@param accepts fun(problem: any): any says whether it is the expected error
---@param ... string a message
---@return boolean passed
function Tester:assertErrorObj(f, accepts, ...)
  local ok, raised = pcall(f)
  local problem = ok and "no error was raised"
    or not accepts(raised) and "another error was raised: " .. tostring(raised)
  return record(self, problem, (trailing(false, ...)))
end

---Checks that `f` raises an error.
---@param f function
---@param ... string a message
---@return boolean passed
function Tester:assertError(f, ...)
  return record(self, pcall(f) and "no error was raised", (trailing(false, ...)))
end

---Checks that `f` raises no error.
---@param f function
---@param ... string a message
---@return boolean passed
function Tester:assertNoError(f, ...)
  local ok, raised = pcall(f)
  return record(
    self,
    not ok and "an error was raised: " .. tostring(raised),
    (trailing(false, ...))
  )
end

---Checks that `f` raises just this error.
---@param f function
---@param expected string the whole error message
---@param ... string a message
---@return boolean passed
function Tester:assertErrorMsg(f, expected, ...)
  return self:assertErrorObj(f, function(raised)
    return raised == expected
  end, ...)
end

---Checks that `f` raises an error that matches a Lua pattern.
---@param f function
---@param pattern string
---@param ... string a message
---@return boolean passed
function Tester:assertErrorPattern(f, pattern, ...)
  return self:assertErrorObj(f, function(raised)
    return find(tostring(raised), pattern)
  end, ...)
end

---Adds a test, or a table of tests by name. "_setUp" and "_tearDown" run around every test.
---@param test function|table<string, function>
---@param name? string of a single test
---@return torch.Tester self
function Tester:add(test, name)
  if type(test) == "table" then
    if not (getmetatable(test) or {}).__testSuite then
      self:_warning("use TestSuite rather than plain lua tables, which hide a name used twice")
    end
    for key, item in pairs(test) do
      if type(item) == "table" then
        error("Nested sets of tests are not supported: " .. tostring(key) .. " is a table", 2)
      end
      self:add(item, tostring(key))
    end
    return self
  elseif type(test) ~= "function" then
    error("Tester: expected a function or a table of functions, got " .. type(test), 2)
  end
  name = name or "unknown"
  local home = (name == "_setUp" or name == "_tearDown") and self.fixtures or self.tests
  if home[name] then
    error(format("Only one function may be added as %s", name), 2)
  end
  home[name] = test
  return self
end

---Skips tests.
---@param names string|string[] tests to show as skipped
---@return torch.Tester self
function Tester:disable(names)
  for _, name in ipairs(type(names) == "table" and names or { names }) do
    if not self.tests[name] then
      error(format("Tester: there is no test named '%s'", tostring(name)), 2)
    end
    self.disabledTests[name] = true
  end
  return self
end

---@param tests table<string, function>
---@param patterns? string|string[]
---@return string[] names sorted
local function selectTests(tests, patterns)
  local chosen, names = {}, {}
  for _, pattern in ipairs(type(patterns) == "table" and patterns or { patterns or "" }) do
    ---@cast pattern string
    local matched = pattern == ""
    for name in pairs(tests) do
      if name == pattern or find(name, pattern) then
        matched, chosen[name] = true, true
      end
    end
    if not matched then
      error(format("Tester: no test matches '%s'", pattern), 3)
    end
  end
  for name in pairs(chosen) do
    names[#names + 1] = name
  end
  sort(names)
  return names
end

---@param self torch.Tester
---@param f? function
---@param ... any
---@return boolean completed
local function attempt(self, f, ...)
  if f and self.rethrow then
    f(...)
  elseif f then
    local ok, raised = xpcall(f, traceback, ...)
    if not ok then
      self.errors[#self.errors + 1] = self.currentTest .. "\n" .. tostring(raised)
      return false
    end
  end
  return true
end

---@param self torch.Tester
---@param name string
---@return "PASS"|"FAIL"|"ERROR"|"SKIP"
local function runTest(self, name)
  if self.disabledTests[name] then
    return "SKIP"
  end
  local before = #self.errors
  self.currentTest = name
  local completed = attempt(self, self.fixtures._setUp, name) and attempt(self, self.tests[name])
  completed = attempt(self, self.fixtures._tearDown, name) and completed
  self.currentTest = nil
  return not completed and "ERROR" or #self.errors > before and "FAIL" or "PASS"
end

---@param count integer
---@param noun string
---@return string
local function counted(count, noun)
  return format("%d %s%s", count, noun, count == 1 and "" or "s")
end

---Runs the tests in order of name and prints a report. Raises an error if any did not pass.
---@param patterns? string|string[] run only the tests whose names match
---@return integer status 0
function Tester:run(patterns)
  local names = selectTests(self.tests, patterns)
  local totals = { PASS = 0, FAIL = 0, ERROR = 0, SKIP = 0 }
  self.errors, self.countasserts = {}, 0
  io.write("Running " .. counted(#names, "test") .. "\n")
  for i, name in ipairs(names) do
    local label = format("%" .. #tostring(#names) .. "d/%d %s ", i, #names, name)
    io.write(label .. rep(".", LINE_WIDTH - #label - #" [ERROR]"))
    io.flush()
    local outcome = runTest(self, name)
    totals[outcome] = totals[outcome] + 1
    io.write(" [" .. outcome .. "]\n")
    if self.earlyAbort and #self.errors > 0 then
      break
    end
  end
  local summary = { counted(totals.FAIL, "failure"), counted(totals.ERROR, "error") }
  summary[#summary + 1] = #self.warnings > 0 and counted(#self.warnings, "warning") or nil
  summary[#summary + 1] = totals.SKIP > 0 and totals.SKIP .. " disabled" or nil
  local work = counted(self.countasserts, "assert") .. " in " .. counted(#names, "test")
  io.write(format("Completed %s with %s\n", work, concat(summary, " and ")))
  for _, reports in ipairs(self.summaryOnly and {} or { self.errors, self.warnings }) do
    for _, report in ipairs(reports) do
      io.write(rep("-", LINE_WIDTH) .. "\n" .. report .. "\n")
    end
  end
  self.warnings = {}
  if #self.errors > 0 then
    error(counted(totals.FAIL + totals.ERROR, "test") .. " did not pass", 0)
  end
  return 0
end

return torch.Tester

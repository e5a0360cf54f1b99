local core = require("gtrun.core")
local paths = require("paths")
local repl = require("gtrun.command.repl")
local scratch = require("spec.lua.scratch")

describe("the prompt", function()
  local globals, state, saved = package.loaded._G, nil, nil

  before_each(function()
    state = scratch.directory()
    saved = { core.isatty, os.getenv, globals.print, io.stdout }
  end)

  after_each(function()
    core.isatty, os.getenv, globals.print, io.stdout = table.unpack(saved)
    globals.promptValue = nil
    assert(paths.rmall(state, "yes"))
  end)

  -- Types the lines; a function in their place gets the completer. Returns output and history.
  local function session(lines)
    local history = {}
    local readline = {
      read = function(_, complete)
        local line = table.remove(lines, 1)
        return type(line) == "function" and line(complete) or line
      end,
      remember = function(line)
        history[#history + 1] = line
      end,
    }
    local text, problem = scratch.capture(function()
      io.stdout = io.output()
      function core.isatty()
        return true
      end
      function os.getenv()
        return state
      end
      function globals.print(...)
        io.write(table.concat({ ... }, " "), "\n")
      end
      repl(readline)
    end)
    core.isatty, os.getenv, globals.print, io.stdout = table.unpack(saved)
    assert(not problem, problem)
    return text:gsub("^gtrun .-leaves%.\n", ""), history
  end

  it("prints the values of expressions", function()
    assert.equal(
      "3\n4 a\n\n",
      (session({ "1 + 2", "promptValue = 4", "=promptValue, 'a'", "os.time();" }))
    )
  end)

  it("reads on until the input is complete", function()
    assert.equal("1\n2\n7\n\n", (session({ "for i = 1, 2 do", "print(i)", "end", "3 +", "4" })))
  end)

  it("goes on after an error", function()
    local text = session({ "error('first')", "x = = 1", "5" })
    assert.matches("^stdin:1: first\n.*unexpected symbol near '='\n5\n", text)
    assert.not_matches("repl%.lua", text)
  end)

  it("completes globals, fields and methods", function()
    local found = {}
    session({
      "promptValue = setmetatable({ forth = 1 }, { __index = { forward = 2, back = 3 } })",
      function(complete)
        found = { complete("promptV"), complete("promptValue:for"), complete("no.such.x") }
        return ""
      end,
    })
    assert.same({ { "promptValue" }, { "promptValue:forth", "promptValue:forward" }, {} }, found)
  end)

  it("remembers lines between sessions", function()
    session({ "1", "1", " " })
    assert.same({ "1", "2" }, (select(2, session({ "2" }))))
  end)
end)

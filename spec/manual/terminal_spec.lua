-- The prompt as a person meets it: on a terminal, which util-linux's `script` provides.

local scratch = require("spec.lua.scratch")
local support = require("spec.support")

-- Types each line once the prompt has come, as keys that arrive earlier would bypass readline.
-- Returns the banner, and then what each line put on the screen.
local function converse(lines)
  local folder = scratch.directory()
  assert(os.execute(("mkfifo %s/keys"):format(folder)))
  local command =
    "XDG_STATE_HOME=%s INPUTRC=/dev/null TERM=dumb timeout 120 script -qefc %s /dev/null < %s/keys"
  local screen = assert(io.popen(command:format(folder, support.quote(_G.GTRUN), folder)))
  local keys, replies = assert(io.open(folder .. "/keys", "w")), {}
  for i = 1, #lines + 1 do
    local text = ""
    repeat
      text = text .. assert(screen:read(1), text)
    until text:sub(-5) == "\ngt> "
    replies[i] = text:gsub("\r", "")
    keys:write(lines[i] or "exit", "\n"):flush()
  end
  screen:read("a")
  keys:close()
  assert.is_true((screen:close()))
  paths.rmall(folder, "yes")
  return table.unpack(replies)
end

describe("the prompt on a terminal", function()
  local banner, made, method, package, asked, member, called, large, small

  setup(function()
    banner, made, method, package, asked, member, called, large, small = converse({
      "layer = nn.SpatialMaxUnp\t(nn.SpatialMaxPooling(2, 2))",
      "layer:listMod\t()[1] == layer",
      "gt.sched\t.cos\t ~= nil and optim.adad\t ~= nil",
      "?nn.LeakyR\t",
      "?layer:zeroGradParameters",
      "help(torch.cat)",
      "torch.range(1, 1e6):view(1000, 1000)",
      "torch.range(1, 8)",
    })
  end)

  it("starts with a banner that says how to get help", function()
    assert.matches("^gtrun %d.*%?nn.Linear", banner)
  end)

  it("completes names that have not loaded yet", function()
    assert.matches("nn.SpatialMaxUnpooling%([^\n]*\ngt> $", made)
    assert.matches("layer:listModules.*\ntrue\n", method)
    assert.matches("gt.schedule.cosine.*optim.adadelta.*\ntrue\n", package)
  end)

  it("answers questions", function()
    assert.matches("nn.LeakyReLU%(%[negval, inplace%]%).*0.01 by default", asked)
    assert.matches("Sets the gradients of all parameters to zero", member)
    assert.matches("Concatenates tensors", called)
  end)

  it("abridges only large tensors", function()
    assert.matches("\n +1 +2 +3 +%.%.%. +998 +999 +1000\n", large)
    assert.matches(" 1000000\n%[torch.DoubleTensor of size 1000x1000", large)
    assert.is_true(#large < 600)
    assert.matches(tostring(torch.range(1, 8)), small, 1, true)
  end)
end)

describe("a newcomer", function()
  local package, class, object, _, own, dotted, parent

  setup(function()
    local folder = scratch.directory({
      ["own.lua"] = '---Hisses.\n---@class nn.Snake\nlocal Snake = torch.class("nn.Snake", "nn.Module")\n'
        .. "function Snake:updateOutput() end",
    })
    package, class, object, _, own, dotted, parent = select(
      2,
      converse({
        'require "nn"',
        "nn.Linear",
        "nn.Linear(2, 3)",
        ("dofile(%q)"):format(folder .. "/own.lua"),
        "?nn.Snake",
        "nn.Tanh().forward(torch.ones(2))",
        "nn.Module.forward(nn.Tanh(), 'text')",
      })
    )
    paths.rmall(folder, "yes")
  end)

  it("is told what a package or a class is", function()
    assert.matches("\npackage nn %(%?nn lists", package)
    assert.matches("\nclass nn.Linear %(%?nn.Linear", class)
    assert.matches("\nnn.Linear%(2 %-> 3%)\n", object)
    assert.matches("Hisses", own)
  end)

  it("is told of a dot in place of a colon", function()
    assert.matches("with a colon, as object:forward%(", dotted)
    assert.matches("stdin:1: nn.Tanh: expected a tensor", parent)
    assert.not_matches("colon", parent)
    assert.matches(
      "as object:add%(",
      (support.gtrun("-l nn -e 'nn.Sequential().add(nn.Tanh())' 2>&1"))
    )
  end)

  it("is told to require a bundled package, and no other name", function()
    assert.matches(
      'write optim = require%("optim"%) first',
      (support.gtrun("-e 'optim.sgd()' 2>&1"))
    )
    assert.not_matches("require", (support.gtrun("-e 'model.x()' 2>&1")))
  end)
end)

describe("an abridged tensor", function()
  local abridged = require("torch.format").abridged

  it("shows the ends of a vector or a storage, and the first and last matrix of a batch", function()
    assert.matches(
      "^ +1\n +2\n +3\n %.%.%.\n +1999\n +2000\n +2001\n%[",
      abridged(torch.range(1, 2001))
    )
    assert.matches(
      "\n +2001\n%[torch.DoubleStorage of size 2001",
      abridged(torch.range(1, 2001):storage())
    )
    local text = abridged(torch.range(1, 1200):view(100, 3, 2, 2):transpose(3, 4):cuda())
    assert.matches(
      "^%(1,1,.,.%) = \n +1 +3\n +2 +4\n\n%.%.%.\n\n%(100,3,.,.%) = \n +1197 +1199\n",
      text
    )
  end)

  it("is not what a script prints", function()
    assert.not_matches("%.%.%.", (support.gtrun("-e 'print(torch.ones(40, 40))'")))
  end)
end)

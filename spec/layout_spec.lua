-- Dependencies point one way. docs/architecture.md draws what these tables say.

local lfs = require("lfs")

local function eachFile(folder, pattern, visit)
  for entry in lfs.dir(folder) do
    local path = folder .. "/" .. entry
    if entry:find("^[^.]") and lfs.attributes(path, "mode") == "directory" then
      eachFile(path, pattern, visit)
    elseif entry:find(pattern) then
      local file <close> = assert(io.open(path))
      visit(path, file:read("a"))
    end
  end
end

local function set(words)
  local result = {}
  for word in words:gmatch("%S+") do
    result[word] = true
  end
  return result
end

describe("the C sources", function()
  -- A folder may include its own headers, the public ones, kernels/, and those that it lists.
  local BELOW = {
    include = "",
    system = "",
    core = "",
    plan = "core",
    cpu = "core system",
    host = "core plan cpu",
    cuda = "core plan system",
    queue = "core plan",
    runtime = "core system cpu host queue",
    door = "core plan queue runtime",
    ops = "core cpu door runtime",
    io = "core door ops",
    bind = "core system cpu queue runtime door ops io",
    cli = "core system bind",
    th = "TH THC",
    modules = "bind door runtime",
  }

  it("include only what lies below them", function()
    local wrong = {}
    eachFile("src", "%.[ch]$", function(path, text)
      local folder = path:match("^src/([^/]+)")
      local allowed = set(folder .. " gtrun kernels " .. assert(BELOW[folder], folder))
      for header, target in text:gmatch('#include "(([%w_]+)/[^"]*)"') do
        wrong[#wrong + 1] = not allowed[target] and path .. " includes " .. header or nil
      end
    end)
    assert.same({}, wrong)
  end)

  it("keep Lua to the bindings, and CUDA to its back end", function()
    local wrong, mayUseLua = {}, set("bind cli include modules th")
    eachFile("src", "%.[ch]$", function(path, text)
      local folder = path:match("^src/([^/]+)")
      if text:find("#include <l[au][au]x?l?i?b?%.h>") and not mayUseLua[folder] then
        wrong[#wrong + 1] = path .. " includes Lua"
      elseif text:find("#include <cu[db]") and not set("cuda modules th")[folder] then
        wrong[#wrong + 1] = path .. " includes CUDA"
      end
    end)
    assert.same({}, wrong)
  end)
end)

describe("the Lua packages", function()
  -- From the bottom up. A module has the rank of the first prefix that fits it, and requires only
  -- modules of that rank or less.
  local RANKS = {
    { "^pl%.", 0 },
    { "^cjson", 1 },
    { "^gtrun%.luajit%.jit", 3 }, -- it reads the platform from ffi
    { "^gtrun%.core", 1 },
    { "^gtrun%.native", 1 },
    { "^gtrun%.base", 1 },
    { "^gtrun%.luajit", 2 },
    { "^gtrun%.launcher", 4 },
    { "^gtrun%.command", 6 },
    { "^threads", 4 }, -- a worker is set up as its script was
    { "^tds", 4 },
    { "^torchnet", 4 },
    { "^trepl", 6 },
    { "^gt$", 5 },
    { "^gt%.", 5 },
    { "", 3 }, -- Torch7's packages
  }

  local function rankOf(name)
    for _, row in ipairs(RANKS) do
      if name:find(row[1]) then
        return row[2]
      end
    end
  end

  it("require only what lies below them", function()
    local wrong = {}
    eachFile("lua", "%.lua$", function(path, text)
      local name = path:match("^lua/(.*)%.lua$"):gsub("/init$", ""):gsub("/", ".")
      for target in text:gmatch('require[(,] ?"([%w_.]+)"') do
        -- Everything may use tensors, and `torch` itself leans on nothing above Torch7.
        local upward = target ~= "torch" and rankOf(target) > rankOf(name)
        wrong[#wrong + 1] = upward and name .. " requires " .. target or nil
      end
    end)
    assert.same({}, wrong)
  end)
end)

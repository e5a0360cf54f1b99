-- The reference against the running product: nothing public may be missing from it, or stale.

local contents = require("gtrun.manual.contents")
local index = require("gtrun.manual.index")
local scratch = require("spec.lua.scratch")
local support = require("spec.support")
local tablex = require("pl.tablex")

local onAPage = {} -- by entry, since aliases and inherited methods share one
for _, name in ipairs(index.publicNames()) do
  onAPage[assert(index.find(name), name)] = true
end

-- A name is either described on a page, or hidden on purpose with @private or @nodoc.
local function isAccountedFor(name)
  local entry = index.find(name)
  return entry and (entry.hidden or onAPage[entry] and index.isDescribed(name))
end

local function isPublicKey(key)
  return type(key) == "string" and key:find("^%a") ~= nil
end

-- Adds a package's field, and the methods that it defines if it is a class.
local function addNames(names, name)
  names[#names + 1] = name
  local hidden = (index.find(name) or {}).hidden
  for key, value in next, not hidden and torch.getmetatable(name) or {} do
    if isPublicKey(key) and type(value) == "function" and key ~= "new" then
      names[#names + 1] = name .. "." .. key
    end
  end
end

local function undocumented(package)
  local value, names = require(package:match("^[^.]+")), {}
  for key in package:gmatch("%.([^.]+)") do
    value = value[key] or require(package)
  end
  for key in pairs(value) do -- which loads the lazy ones
    if isPublicKey(key) and not tablex.find(contents.packages, package .. "." .. key) then
      addNames(names, package .. "." .. key)
    end
  end
  assert(names[1], package .. " is empty")
  table.sort(names)
  return tablex.filter(names, function(name)
    return not isAccountedFor(name)
  end)
end

describe("the reference", function()
  for _, package in ipairs(contents.packages) do
    it("describes every function, class and method of " .. package, function()
      local advice = "describe these, and list them in lua/gtrun/manual/contents.lua"
      assert.equal("", table.concat(undocumented(package), " "), advice)
    end)
  end

  it("misses a function or a method that has no annotation", function()
    local nn = require("nn")
    finally(function()
      nn.unheardOf, nn.Linear.unheardOf = nil, nil
    end)
    nn.unheardOf, nn.Linear.unheardOf = print, print
    assert.same({ "nn.Linear.unheardOf", "nn.unheardOf" }, undocumented("nn"))
  end)

  it("has examples that run", function()
    local folder, examples = scratch.directory(), {}
    finally(function()
      paths.rmall(folder, "yes")
    end)
    for _, name in ipairs(index.publicNames()) do
      for code in index.find(name).text:gmatch("```lua\n(.-)```") do
        examples[code] = "do\n" .. code .. "end"
      end
    end
    assert.is_true(tablex.size(examples) > 10)
    local script = table.concat(tablex.values(examples), "\n") .. "\nprint('all ran')"
    local command = "--device host -l nn -l optim -l gt -e " .. support.quote(script) .. " 2>&1"
    assert.matches("all ran\n$", (support.gtrun(command, "cd " .. folder .. ";")))
  end)

  it("is what the annotations give", function()
    local stale = require("gtrun.manual.pages").stale("docs/reference")
    assert.same({}, tablex.keys(stale), "run `make manual`")
  end)
end)

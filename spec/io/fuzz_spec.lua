-- Feeds each parser seeded mutations of good files. It must give usable tensors or a message of
-- its own. GT_FUZZ_ROUNDS and GT_FUZZ_SEED make a longer or another run.

local formats = require("gt").io
local helpers = require("spec.io.helpers")

local ROUNDS = tonumber(os.getenv("GT_FUZZ_ROUNDS")) or 400
local SEED = tonumber(os.getenv("GT_FUZZ_SEED")) or 1

local random = math.random
local NUMBERS =
  { -1, 0, 1, 2, 3, 4, 6, 7, 8, 9, 13, 255, (1 << 31) - 1, 1 << 32, 1 << 62, math.mininteger }

local function pick(list)
  return list[random(#list)]
end

-- Each takes what follows a random place, and the whole file.
local MUTATIONS = {
  function(rest)
    return string.char(random(0, 255)) .. rest:sub(2)
  end,
  function(rest)
    local width = pick({ 1, 4, 8 })
    return string.pack("<i8", pick(NUMBERS)):sub(1, width) .. rest:sub(width + 1)
  end,
  function(rest)
    return (rest:gsub("%d+", tostring(pick(NUMBERS)), 1))
  end,
  function(rest)
    return (rest:gsub("%d", tostring(random(0, 9)), 1))
  end,
  function(rest)
    return rest:sub(pick({ 2, 5, 9, 30, #rest + 1 }))
  end,
  function(rest, whole)
    local from = random(#whole + 1)
    local piece = whole:sub(from, from + random(60))
    return piece .. rest:sub(pick({ 1, #piece + 1 }))
  end,
}

local function mutate(bytes)
  for _ = 1, pick({ 1, 1, 2, 4 }) do
    local at = random(0, #bytes)
    bytes = bytes:sub(1, at) .. pick(MUTATIONS)(bytes:sub(at + 1), bytes)
  end
  return bytes
end

-- Reads the first and the last element of every tensor.
local function touch(value, seen)
  if torch.isTensor(value) and value:dim() > 0 then
    local first, last = {}, value:size():totable()
    for d in ipairs(last) do
      first[d] = 1
    end
    assert(type(value[first]) == "number" and type(value[last]) == "number")
  elseif type(value) == "table" and not seen[value] then
    seen[value] = true
    for _, item in next, value do
      touch(item, seen)
    end
  end
end

local function files(folder, names)
  local list = {}
  for name in names:gmatch("%S+") do
    list[#list + 1] = helpers.read(helpers.fixture(folder .. name))
  end
  return list
end

local function sample(format)
  local nn, shared = require("nn"), { 1 << 60 }
  local model = nn.Sequential():add(nn.BatchNormalization(1)):add(nn.SpatialMaxPooling(1, 1))
  local function closure()
    return shared, nn, closure
  end
  return torch.serialize({ model, closure, shared, ("long"):rep(70) }, format)
end

describe("the methods of files", function()
  it("survive any arguments, in any order", function()
    math.randomseed(SEED)
    local names, storage = {}, torch.CharStorage(9):fill(0)
    for _, class in ipairs({ "torch.File", "torch.DiskFile", "torch.MemoryFile" }) do
      for name, method in pairs(torch.getmetatable(class)) do
        names[#names + 1] = type(method) == "function"
            and name:find("^%l")
            and name ~= "new"
            and name
          or nil
      end
    end
    table.sort(names)
    local scratch = os.tmpname()
    local arguments =
      { 0, 1, 4, 30, -1, 2.5, 0 / 0, 1e300, "*l", "*a", "7", true, false, {}, storage }
    table.move(
      { torch.LongStorage({ 1 << 40 }), torch.Tensor(), io.stdout },
      1,
      3,
      #arguments + 1,
      arguments
    )
    for _ = 1, ROUNDS // 10 do
      local file <close> = random(2) == 1 and torch.DiskFile(scratch, "rw")
        or torch.MemoryFile(storage:resize(random(40)):fill(0), pick({ "r", "w", "rw" }))
      for _ = 1, 60 do
        local method = file[pick(names)] or file.position
        local ok, message = pcall(method, file, arguments[random(#arguments + 3)])
        assert(ok or message:find(": ") and not message:find("attempt to"), message)
      end
    end
    os.remove(scratch)
  end)
end)

describe("damaged input", function()
  local path = helpers.folder()

  local function fromFile(read)
    return function(bytes)
      os.remove(path("f")) -- overwriting makes some file systems sync
      return (read(helpers.write(path("f"), bytes)))
    end
  end

  -- A refusal names the source, and is no accident in the parser's own code.
  local function isRefusal(message)
    return (message:find("'" .. path("f"), 1, true) or message:find("data in memory"))
      and not (message:find("lua/torch/") or message:find("lua/gt/"))
  end

  local function values(bytes)
    local file <close> = torch.MemoryFile(torch.CharStorage():string(bytes .. "\0"), "r")
    return {
      file:readInt(2),
      file:readHalf(),
      file:readDouble(5),
      file:readString("*l"),
      file:readLong(),
    }
  end

  local binary =
    files("t7/", "tensors.t7 tensors_b32.t7 views.t7 tables.t7 function.t7 gpu_tensors.t7")
  local ascii = files("t7/", "tensors_ascii.t7")
  ascii[2] = ascii[1]:gsub("\n", "\r\n")
  local PARSERS = {
    { "binary .t7 on disk", fromFile(torch.load), binary },
    { "ascii .t7 on disk", fromFile(torch.load), ascii },
    { "layers and closures in memory", torch.deserialize, { sample("binary"), sample("ascii") } },
    { "numbers as text", values, { "1 -2\n0.5\n1e3 -inf -nan(ind) 1.#INF .25\nline\n77\n" } },
    {
      ".npy",
      fromFile(formats.readNpy),
      files("python/", "f4.npy u2.npy fortran.npy version3.npy"),
    },
    { "safetensors", fromFile(formats.readSafetensors), files("python/", "all.safetensors") },
  }
  for _, parser in ipairs(PARSERS) do
    local name, parse, originals = table.unpack(parser)
    it("is read or refused: " .. name, function()
      math.randomseed(SEED)
      local read, strange = 0, {}
      local _, problem = helpers.capture(function()
        for round = 1, ROUNDS do
          local ok, result = pcall(parse, mutate(pick(originals)))
          if ok then
            read = read + 1
            touch(result, {})
          elseif not isRefusal(result) then
            strange[#strange + 1] = ("round %d: %s"):format(round, result)
          end
        end
      end)
      assert.is_nil(problem)
      assert.same({}, table.move(strange, 1, 10, 1, {}))
      assert.is_true(read > 0 and read < ROUNDS)
    end)
  end
end)

local refuses = require("spec.support.refuses")
local scratch = require("spec.lua.scratch")
local support = require("spec.support")

-- Written by h5py; the cases below say what it holds.
local SAMPLE = paths.concat(paths.dirname(paths.thisfile()), "data/h5py.h5")

describe("hdf5", function()
  if require("spec.support.lacks")("hdf5") then
    return
  end
  local hdf5, files = require("hdf5"), require("pl.file")
  local folder = scratch.directory()
  local name = folder .. "/data.h5"

  teardown(function()
    assert(paths.rmall(folder, "yes"))
  end)

  for _, target in ipairs(support.targets("all")) do
    it("writes a strided " .. target.name .. " and reads it on the CPU", function()
      local tensor = target.tensor({ { 1, 2, 3 }, { 4, 5, 100 } }):t()
      local file = hdf5.open(name, "w")
      file:write("/a/b", tensor)
      file:close()
      local again <close> = hdf5.open(name, "r")
      local dataset = again:read("a"):read("b")
      assert.equal("torch." .. target.kind .. "Tensor", dataset:all():type())
      assert.equal(dataset:all():type(), dataset:getTensorFactory()():type())
      assert.all_close(tensor, dataset:all())
    end)
  end

  it("reads h5py's types into tensors that hold their values", function()
    local file <close> = hdf5.open(SAMPLE, "r")
    local found = {}
    for key, tensor in pairs(file:read("/numbers"):all()) do
      found[key] = { tensor:type():match("%.(.*)Tensor"), table.unpack(tensor:totable()) }
    end
    assert.same({
      u2 = { "Int", 0, 65535 },
      u4 = { "Long", 0, 4294967295 },
      u8 = { "Long", 0, math.maxinteger },
      i1 = { "Char", -128, 127 },
      f2 = { "Half", -1.5, 65504 },
      f8 = { "Double", 0.1, -2 },
      bool = { "Byte", 0, 1 },
      scalar = { "Long", 7 },
      none = { "Double" },
    }, found)
  end)

  it("reads blocks", function()
    local file <close> = hdf5.open(SAMPLE, "r")
    local dataset = file:read("packed")
    assert.same({ 20, 30 }, dataset:dataspaceSize())
    assert.all_close({ { 298, 299 }, { 328, 329 } }, dataset:partial({ 10, 22 / 2 }, { 29, 30 }))
    assert.all_close({ { 31 } }, dataset:partial(2, { 2 }))
    assert.all_close({ { 0, 0 } }, file:read("vast"):partial(1 << 24, { 1, 2 }))
    refuses(
      "has no range 1 to 31 in dimension 2 of /packed (20x30)",
      dataset.partial,
      dataset,
      1,
      { 1, 31 }
    )
    refuses("has no range 0 to 0", dataset.partial, dataset, 0, 1)
    refuses("partial() got 1 ranges", dataset.partial, dataset, 1)
  end)

  it("says what it cannot read", function()
    local file = hdf5.open(SAMPLE, "r")
    local function read(path)
      return file:read(path):all()
    end
    refuses("h5py.h5' has no /numbers/u3; /numbers holds bool, f2, f8, i1", read, "numbers/u3")
    refuses("has no /packed/x: /packed is not a group", read, "packed/x")
    refuses("holds strings in /text", read, "text")
    refuses("too large for a torch.LongTensor", read, "huge")
    refuses("cannot read /dangling", read, "dangling")
    refuses("a link to a group's own parent", read, "loop")
    refuses("was opened for reading only", file.write, file, "x", torch.ones(1))
    local dataset = file:read("packed")
    file:close()
    refuses("h5py.h5' is closed", dataset.all, dataset)
  end)

  it("writes tables, compresses and appends", function()
    local file <close> = hdf5.open(name, "w")
    local options = hdf5.DataSetOptions():setChunked(1000, 50):setDeflate()
    file:write("/", { set = { torch.ones(2), empty = torch.Tensor() }, nothing = {} })
    file:append("rows", torch.zeros(500, 100), options)
    file:append("rows", torch.ones(1, 100))
    assert.is_true(#files.read(name) < 40000)
    local all = file:all()
    assert.same({ { 1, 1 }, 0, {} }, { all.set["1"]:totable(), all.set.empty:dim(), all.nothing })
    assert.same({ 501, 100, 100 }, { all.rows:size(1), all.rows:sum(), all.rows[501]:sum() })
    refuses("to /rows, a 501x100 torch.DoubleTensor", file.append, file, "rows", torch.ones(1, 9))
    refuses("written without setChunked", file.append, file, "set/1", torch.ones(2))
    refuses(
      "already has a dataset at /rows",
      file.write,
      file,
      "/",
      { rows = all.rows, x = all.rows }
    )
    refuses("cannot take a string at /y", file.write, file, "/", { x = all.rows, y = "text" })
    refuses("in chunks of 1000x50", file.write, file, "x", torch.ones(2), options)
    refuses("has no /x", file.read, file, "x")
  end)

  it("keeps to its modes, and to few handles for many datasets", function()
    hdf5.open(name, "w"):close()
    refuses("data.h5' cannot be opened: File exists", hdf5.open, name, "w-")
    local many = {}
    for i = 1, 300 do
      many["n" .. i] = torch.Tensor({ i })
    end
    local file = hdf5.open(name)
    file:write("a/b", many)
    file:close()
    local again <close> = hdf5.open(name, "a")
    assert.equal(300, again:all().a.b.n300[1])
    refuses("expected the mode r, r+, a, w or w-, got x", hdf5.open, name, "x")
  end)

  describe("leaves what was there", function()
    local function contents()
      local file <close> = hdf5.open(name, "r")
      local found = {}
      for key, tensor in pairs(file:all()) do
        found[key] = tensor:sum()
      end
      return found
    end

    -- Writes beyond 100 blocks fail, or with `fatal` kill the process.
    local function run(code, fatal)
      code = ("local hdf5, name = require('hdf5'), %q %s"):format(name, code)
      local limit = (fatal and "" or "trap '' XFSZ; ") .. "ulimit -c 0; ulimit -f 100; exec"
      return support.gtrun("-e " .. support.quote(code), limit)
    end

    before_each(function()
      local file <close> = hdf5.open(name, "w")
      file:write("old", torch.ones(5), hdf5.DataSetOptions():setChunked(1000):setDeflate())
    end)

    it("when a write fails, and goes on", function()
      local output, status = run([[
        local file, other = hdf5.open(name), hdf5.open(name)
        print(pcall(file.write, file, "/", { a = torch.ones(1), b = torch.rand(1e5) }))
        print(pcall(file.append, file, "old", torch.rand(1e5)))
        file:append("old", torch.ones(2))
      ]])
      assert.matches("cannot write /: File too large.*cannot write /old: File too large", output)
      assert.same({ 0, { old = 7 } }, { status, contents() })
    end)

    it("when the process dies in a write", function()
      run("hdf5.open(name):append('old', torch.rand(1e5))", true)
      assert.same({ old = 5 }, contents())
      run("hdf5.open(name):append('old', torch.ones(1))")
      assert.same({ old = 6 }, contents())
    end)

    it("or else what was to come, when it dies while changing old bytes", function()
      local before = files.read(name)
      run("hdf5.open(name):append('old', torch.ones(3))")
      local after = files.read(name)
      local journal = string.pack("I8s8", 0, after:sub(1, #before))
      local halfWay = after:sub(1, 100) .. before:sub(101) .. after:sub(#before + 1)
      files.write(
        name,
        halfWay .. journal .. string.pack("I8c24", #journal, "gtrun HDF5 journal 1")
      )
      assert.same({ old = 8 }, contents())
      hdf5.open(name, "r+"):close()
      assert.equal(after, files.read(name))
    end)

    it("until a new file is complete", function()
      local start = "local file = hdf5.open(name, 'w') file:write('new', torch.ones(2)) "
      for _, code in ipairs({
        "os.execute('kill -9 $PPID')",
        "error('early')",
        "do local _ <close> = file error('early') end",
        "pcall(file.write, file, 'large', torch.rand(1e5)) file:close()",
      }) do
        assert.not_equal(0, select(2, run(start .. code)))
        assert.same({ old = 5 }, contents())
      end
      assert.same({ name }, require("pl.dir").getfiles(folder))
    end)

    for _, code in ipairs({
      "",
      "os.exit()",
      "file = nil collectgarbage() os.exit(1)",
      "file:flush() error('late')",
      "assert(hdf5.open(name, 'r'):all().new) error('late')",
    }) do
      it("only until a file that is never closed is wanted: " .. code, function()
        run("local file = hdf5.open(name, 'w') file:write('new', torch.ones(2)) " .. code)
        assert.same({ new = 2 }, contents())
      end)
    end
  end)

  it("reads and extends h5py's lzf, and names a filter that it lacks", function()
    files.copy((SAMPLE:gsub("h5py%.h5$", "filters.h5")), name)
    local file <close> = hdf5.open(name)
    file:append("lzf", torch.IntTensor({ 1000 % 37 }))
    assert.all_close(torch.range(0, 1000):fmod(37), file:read("lzf"):all())
    refuses("has /zstd compressed with filter 32015", file.all, file)
  end)

  it("is opened again by whoever gets it serialised", function()
    local file <close> = hdf5.open(SAMPLE, "r")
    local copies = torch.deserialize(torch.serialize({ file:read("numbers"), file:read("packed") }))
    assert.equal(7, copies[1]:read("scalar"):all()[1])
    assert.equal(599, copies[2]:all():max())
    copies[1].file:close()
  end)

  it("is read by several threads at once", function()
    local file <close> = hdf5.open(SAMPLE, "r")
    local total = 0
    local pool = require("threads").Threads(2, function()
      require("hdf5")
    end)
    for row = 1, 20 do
      pool:addjob(function()
        return file:read("packed"):partial(row, { 1, 30 }):sum()
      end, function(sum)
        total = total + sum
      end)
    end
    pool:terminate()
    assert.equal(599 * 600 // 2, total)
  end)

  it("names a file that is missing or damaged", function()
    local bytes = files.read(SAMPLE)
    local function read(changed)
      files.write(name, changed)
      local file <close> = hdf5.open(name, "r")
      return file:read("packed"):all()
    end
    local chunk = bytes:find("\120\94", 1, true) -- zlib's header
    refuses("none.h5' cannot be opened: No such file", hdf5.open, folder .. "/none.h5", "r")
    refuses("data.h5' is not an HDF5 file", read, "a,b\n1,2\n")
    refuses(
      "data.h5' is cut short: it has 3000 of " .. #bytes .. " bytes",
      read,
      bytes:sub(1, 3000)
    )
    refuses("data.h5' may be damaged: cannot read /packed", read, (bytes:gsub("SNOD", "snod")))
    refuses(
      "data.h5' may be damaged: cannot read /packed",
      read,
      bytes:sub(1, chunk + 20) .. "damage" .. bytes:sub(chunk + 27)
    )
  end)
end)

local lfs = require("lfs")
local paths = require("paths")
local scratch = require("spec.lua.scratch")

describe("paths", function()
  local root

  before_each(function()
    root = scratch.directory({
      ["b.txt"] = "",
      ["a.lua"] = "local value = require('paths').dofile('sub/c.lua') return value",
      ["sub/c.lua"] = "local name = require('paths').thisfile('d.t7') return name",
    })
  end)

  after_each(function()
    assert(paths.rmall(root, "yes"))
  end)

  local function collect(iterator)
    local names = {}
    for name in iterator do
      names[#names + 1] = name
    end
    return names
  end

  it("takes names apart", function()
    for name, parts in pairs({
      ["/a/b.tar.gz"] = { "/a", "b.tar.gz", "gz" },
      ["a.d//b/"] = { "a.d", "b" },
      ["/a"] = { "/", "a" },
      ["a"] = { ".", "a" },
      ["/"] = { "/", "/" },
    }) do
      assert.same(parts, { paths.dirname(name), paths.basename(name), paths.extname(name) })
    end
    assert.equal("net", paths.basename("x/net.t7", "t7"))
    assert.equal("net", paths.basename("x/net.t7", ".t7"))
    assert.equal("net.t7", paths.basename("x/net.t7", "7"))
  end)

  it("joins names into an absolute one", function()
    assert.equal("/a/c/1", paths.concat("x", "/a/b", "../c/.", 1.0))
    assert.equal("/", paths.concat("/", ".."))
    assert.equal(lfs.currentdir() .. "/x", paths.concat("x"))
    assert.error_matches(function()
      paths.concat("a", nil)
    end, "paths.concat: expected a file name, got nil")
  end)

  it("lists a directory in order", function()
    assert.same({ ".", "..", "a.lua", "b.txt", "sub" }, paths.dir(root))
    assert.same({ "b.txt" }, collect(paths.files(root, "%.txt$")))
    assert.same({ "a.lua", "b.txt" }, collect(paths.iterfiles(root)))
    assert.same({ "sub" }, collect(paths.iterdirs(root)))
    assert.is_nil(paths.dir(root .. "/none"))
    assert.error_matches(function()
      paths.files(root .. "/none")
    end, "none' is not a directory")
  end)

  it("makes nested directories, and says why it cannot", function()
    assert.is_true(paths.mkdir(root .. "/x/y/z/"))
    assert.is_true(paths.mkdir(root .. "/x/y"))
    assert.same({ true, false }, { paths.dirp(root .. "/x/y/z"), paths.filep(root .. "/x") })
    assert.matches("b.txt/x: Not a directory", select(2, paths.mkdir(root .. "/b.txt/x")))
  end)

  it("deletes a tree only when told yes, and follows no link", function()
    assert(lfs.link(root .. "/sub", root .. "/link", true))
    assert.error_matches(function()
      paths.rmall(root .. "/sub")
    end, "must be 'yes'")
    assert.is_true(paths.rmall(root .. "/link/", "yes"))
    assert.is_true(paths.filep(root .. "/sub/c.lua"))
    assert.is_true(paths.rmall(root .. "/sub", "yes"))
    assert.same({ ".", "..", "a.lua", "b.txt" }, paths.dir(root))
  end)

  it("resolves names against the calling file", function()
    assert.equal(root .. "/sub/d.t7", dofile(root .. "/a.lua"))
  end)

  it("finds programs", function()
    assert.matches("^/.*/sh$", paths.findprogram("no-such-program", "sh"))
    assert.is_nil(paths.findprogram(root .. "/b.txt"))
  end)
end)

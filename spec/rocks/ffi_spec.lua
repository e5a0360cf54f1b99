describe("ffi, with cffi-lua", function()
  if not require("gtrun.ffi").isReal then
    return pending("with cffi-lua in the tree that GT_SPEC_ROCKS names")
  end
  local ffi = require("ffi")
  require("nn")
  ffi.cdef([[
    #include <string.h>
    static const int LARGE = 1 << 20;
    typedef int (Order)(const void *a, const void *b);
    size_t strlen(const char *restrict text) __attribute__((pure, nonnull(1)));
    char *getenv(const char *name);
    void *memset(void *to, int byte, size_t count);
    void THFloatTensor_resize2d(THFloatTensor *t, long rows, long columns);
    THIntTensor *THIntTensor_newWithSize1d(long size);
    void THError(const char *format, ...);
  ]])
  local TH = ffi.load("TH")

  it("gives nil for NULL, and plain 64-bit integers", function()
    assert.same({ 3, 1 << 20 }, { ffi.C.strlen("abc"), ffi.C.LARGE })
    assert.is_nil(ffi.C.getenv("no such variable"))
    assert.is_nil(ffi.new("void *[1]")[0])
    assert.equal(7, ffi.new("size_t[?]", 5 / 2, 7)[1.5])
    assert.equal(7, _G.tonumber(ffi.new("uint64_t", 7)))
  end)

  it("passes over inline functions' bodies, comments and attributes that bind nothing", function()
    ffi.cdef([[
      int __attribute__((noinline, hot)) toupper(int letter);
      extern inline int tolower(int letter) { if (letter) { return 0; } /* } */ return 1; } // {
      static __inline__ int spec_twice(int x) { return 2 * x; }
      typedef struct { int inline_count; } spec_after_inline;
    ]])
    assert.same({ 65, 97 }, { ffi.C.toupper(97), ffi.C.tolower(65) })
    assert.equal(3, ffi.new("spec_after_inline", { 3 }).inline_count)
    assert.has_error(function()
      ffi.cdef("typedef struct __attribute__((packed)) { char a; int b; } spec_packed;")
    end)
  end)

  it("takes a struct for its address, and bytes of either sign", function()
    local pair = ffi.new("struct { char a, b; }")
    ffi.copy(pair, "x")
    assert.same({ 120, "x" }, { pair.a, ffi.string(pair) })
    assert.equal(2, ffi.C.strlen(ffi.new("unsigned char[4]", 1, 1)))
    assert.equal(2, ffi.C.strlen(ffi.new("unsigned char[?]", 4, 1, 1)))
    assert.is_true(ffi.cast("intptr_t", ffi.C.strlen) > 0)
  end)

  it("passes a tensor's memory to C", function()
    local bytes = torch.ByteTensor(5):zero()
    ffi.C.memset(bytes:data() + 1, 65, 2)
    assert.same({ 0, 65, 65, 0, 0 }, bytes:totable())
    assert.equal(2, ffi.C.strlen(torch.data(bytes:narrow(1, 2, 4))))
    assert.equal(65, torch.ByteStorage(5, torch.data(bytes, true))[2])
    assert.is_nil(torch.FloatTensor():data())
  end)

  it("passes a tensor's struct, which C may resize", function()
    local t = torch.FloatTensor({ 4 })
    local struct = t:cdata()
    TH.THFloatTensor_resize2d(struct, 2, 3)
    assert.same({ 2, 3 }, t:size():totable())
    t:resize(8)
    assert.same({ 1, 8, 4 }, { struct.nDimension, struct.size[0], struct.storage.data[0] })
    assert.equal(8, t:storage():cdata().size)
    assert.equal(6, torch.pushudata(ffi.C.THIntTensor_newWithSize1d(6), "torch.IntTensor"):size(1))
    assert.error_matches(function()
      TH.THError("no %s", "good")
    end, "no good")
  end)

  it("still gives THNN's kernels their tensors", function()
    local x, y = torch.Tensor({ -2 }), torch.Tensor()
    x.THNN.Abs_updateOutput(x:cdata(), y:cdata())
    assert.equal(2, y[1])
  end)
end)

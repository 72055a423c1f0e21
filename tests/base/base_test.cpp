#include <gmock/gmock.h>
#include <sys/stat.h>

#include <separatrix/error.hpp>

#include "base/sha256.hpp"
#include "support/program.hpp"

namespace separatrix::test {
namespace {

namespace fs = std::filesystem;

TEST(Sha256, MatchesThePublishedVectors) {
  EXPECT_EQ(sha256(""), "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855");
  EXPECT_EQ(sha256("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_EQ(sha256("abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq"),
            "248d6a61d20638b8e5c026930c3e6039a33ce45964ff2167f6ecedd419db06c1");
  EXPECT_EQ(sha256(std::string(1'000'000, 'a')),
            "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0");
}

TEST(AtomicFile, LeavesTheOldFileAndNoDraftUnlessCommitted) {
  const Scratch scratch;
  const std::string path = scratch.write("result", "old");
  AtomicFile(path).write("new");
  EXPECT_EQ(contents(path), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(scratch.path()), fs::directory_iterator()), 1);
}

TEST(AtomicFile, KeepsLinksAndPermissions) {
  const Scratch scratch;
  const std::string path = scratch.write("result", "old");
  chmod(path.c_str(), 0640);
  fs::create_symlink(path, scratch.path("link"));
  AtomicFile file(scratch.path("link"));
  file.write("new");
  file.commit(AtomicFile::Durability::PowerLoss);
  EXPECT_EQ(contents(path), "new");
  EXPECT_TRUE(fs::is_symlink(scratch.path("link")));
  EXPECT_EQ(fs::status(path).permissions(), static_cast<fs::perms>(0640));
}

TEST(Text, NumbersAreWholeAndFinite) {
  EXPECT_EQ(parse_number("+1.5e2"), 150);
  EXPECT_EQ(parse_number(".5"), 0.5);
  EXPECT_EQ(parse_count("1e6"), 1'000'000);
  for (const char* bad : {"", "1,5", "1x", "nan", "inf", "1e999", "+-1", "0x10"})
    EXPECT_FALSE(parse_number(bad)) << bad;
  for (const char* bad : {"-1", "1.5", "1e30"}) EXPECT_FALSE(parse_count(bad)) << bad;
}

TEST(Text, SuggestsOnlyCloseNames) {
  EXPECT_EQ(suggest("gna_", {"gk", "gna"}), "; did you mean 'gna'?");
  EXPECT_EQ(suggest("q", {"x", "sigma"}), "");
}

TEST(Text, QuotesAreSafeOnATerminal) { EXPECT_EQ(quote("a\x1b[2J"), "'a\\x1b[2J'"); }

}  // namespace
}  // namespace separatrix::test

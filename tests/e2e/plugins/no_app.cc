// A library whose author forgot BSP_APP.
extern "C" [[gnu::visibility("default")]] const int not_an_app = 0;

! Conversions, strings, and allocatable and pointer components.
module values
  use support
  implicit none
  type :: leaf
    integer, allocatable :: numbers(:)
  end type
  type :: tree
    integer :: tag
    real(8), allocatable :: line(:)
    integer, allocatable :: single
    type(leaf), allocatable :: leaves(:)
    integer, pointer :: view(:) => null()
  end type

contains

  subroutine numbers_are_converted()
    integer(1), save :: tiny(3)[*]
    integer(16), save :: vast(3)[*]
    real(4), save :: single(3)[*]
    real(16), save :: quadruple(3)[*]
    complex(8), save :: pairs(3)[*]
    logical(1), save :: flags(3)[*]
    real(8) :: given(3) = [-1.75d0, 0.1d0, 100.5d0]
    complex(4) :: got(3)
    logical(8) :: wide(3) = [.true., .false., .true.]
    pairs = (9, 9)
    sync all
    tiny(:)[next] = given
    quadruple(:)[next] = given
    pairs(:)[next] = given
    flags(:)[next] = wide
    vast(:)[next] = [2_8**40, -1_8, 7_8]
    sync all
    call check(all(tiny == int(given, 1)) .and. all(quadruple == real(given, 16)), 'real to integer and real')
    call check(all(pairs == cmplx(given, 0, 8)), 'real to complex')
    call check(logical(all(flags .eqv. wide)) .and. all(vast == [2_16**40, -1_16, 7_16]), 'logical and integer kinds')
    sync all
    pairs = cmplx(given, me, 8)
    sync all
    got = pairs(:)[next]
    single(:)[next] = pairs(:)[previous]
    sync all
    call check(all(got == cmplx(given, next, 4)) .and. all(single == real(given, 4)), 'from complex')
  end subroutine

  subroutine strings_are_padded_and_cut()
    character(6), save :: name[*], names(3)[*]
    character(4, kind=4), save :: wide[*]
    character(3) :: short, shorts(3)
    character(9) :: long
    short = 'ab' // achar(48 + me)
    shorts = ['one', 'two', 'six']
    long = 'rstuvwxyz'
    name[next] = short
    names(3:1:-1)[next] = shorts
    wide[next] = long
    sync all
    call check(name == 'ab' // achar(48 + previous) .and. all(names == shorts(3:1:-1)), 'padding in a put')
    call check(wide == 4_'rstu', 'character kinds')
    long = name[next]
    call check(long == short, 'padding in a get')
    sync all
    names(2)[next] = 'abcdefgh'
    sync all
    shorts = names(:)[previous]
    call check(all(shorts == ['six', 'abc', 'one']) .and. names(2) == 'abcdef', 'cutting')
  end subroutine

#if __GNUC__ < 15
  ! Later compilers refuse these.
  subroutine strings_of_unknown_length()
    type :: note
      character(:), allocatable :: text
    end type
    type(note), save :: it[*]
    character(10), save :: letters[*]
    character(3) :: short
    character(20) :: long
    allocate(character(3 + me) :: it%text)
    it%text(:) = repeat('x', 3 + me)
    letters = 'abcdefghij'
    sync all
    long = it[next]%text
    short = letters[next](8:10)
    call check(long == repeat('x', 3 + next) .and. short == 'hij', 'a deferred length and a substring')
    sync all
    letters[next](2:3) = 'XY'
    sync all
    call check(letters == 'aXYdefghij', 'a put to a substring')
  end subroutine
#endif

  subroutine elements_move_between_other_images()
    type :: record
      integer :: key
      real(8) :: weights(3)
    end type
    type(record), allocatable :: records(:)[:]
    complex, save :: pair[*]
    integer :: i
    allocate(records(4)[*])
    do i = 1, 4
      records(i) = record(10 * me + i, i)
    end do
    sync all
    records(1)[next] = records(4)[previous]
    records(2)[next]%weights(2) = records(3)[previous]%weights(3)
    pair[next] = cmplx(me, 1)
    sync all
    call check(records(1)%key == 10 * (modulo(me - 3, images) + 1) + 4, 'a derived type between two images')
    call check(all(records(2)%weights == [2, 3, 2]) .and. pair == cmplx(previous, 1), 'a component and a complex scalar')
  end subroutine

  subroutine components_differ_between_images()
    type(tree), allocatable, save :: it[:] ! gfortran 12 would free a local one wrongly
    integer, target, save :: private_data(10)
    real(8), allocatable :: got(:)
    integer :: i
    allocate(it[*])
    if (me /= 1) allocate(it%single)
    allocate(it%line(me:500 * me), it%leaves(2))
    allocate(it%leaves(2)%numbers(me))
    it%line = me
    private_data = [(100 * me + i, i = 1, 10)]
    it%view => private_data(2:10:2)
    sync all
    call check(allocated(it[next]%single) .eqv. next /= 1, 'allocated')
    call check(.not. allocated(it[next]%leaves(1)%numbers), 'not allocated, in a component')
    got = it[next]%line
    call check(size(got) == 499 * next + 1 .and. all(got == next), 'a result takes the shape of a component')
    call check(it[next]%view(3) == 100 * next + 6, 'a pointer to memory that is no coarray')
    it[next]%leaves(2)%numbers(next) = me
    if (next /= 1) it[next]%single = 5
    sync all
    call check(it%leaves(2)%numbers(me) == previous, 'a component of a component')
    if (me /= 1) call check(it%single == 5, 'a scalar component')
    nullify(it%view)
    deallocate(it)
  end subroutine

  subroutine allocated_asks_every_kind_of_coarray()
    type(tree), save :: one[*], fixed(3)[*]
    type(tree), allocatable, save :: grown(:)[:]
    allocate(grown(2:4)[*])
    if (me == images) allocate(one%single, fixed(2)%single, grown(4)%single)
    sync all
    call check(allocated(one[next]%single) .eqv. next == images, 'allocated, in a scalar')
    call check(allocated(fixed(2)[images]%single) .and. .not. allocated(fixed(1)[images]%single), 'in an array')
    call check(allocated(grown(4)[images]%single) .and. .not. allocated(grown(3)[images]%single), 'in an allocatable')
  end subroutine

  subroutine a_pointer_and_its_target_agree()
    type(tree), save :: it[*]
    integer, target, save :: numbers(4)[*]
    integer, target, allocatable :: apart(:)[:]
    integer :: i
    it%view => numbers
    sync all
    do i = 1, 50
      it[next]%view(2) = i
      call check(numbers(2)[next] == i, 'a get after a put through a pointer')
      numbers(2)[next] = -i
      call check(it[next]%view(2) == -i, 'a get through a pointer after a put')
    end do
    allocate(apart(2**21)[*]) ! in a window of its own
    it%view => apart
    sync all
    do i = 1, 50
      it[next]%view(2) = i
      call check(apart(2)[next] == i, 'a get from another window after a put through a pointer')
      apart(2)[next] = -i
      call check(it[next]%view(2) == -i, 'a get through a pointer after a put to another window')
    end do
  end subroutine

  ! In these the compiler uses malloc() and free(), or registers a component as if it were a coarray.
  subroutine components_are_ordinary_allocatables()
    type(leaf), save :: it[*]
    integer, allocatable :: other(:)
    if (me == 1) it%numbers = [1, 2, 3]
    sync all
    call check(it[1]%numbers(3) == 3, 'allocation by assignment on one image')
    sync all
    if (me == 1) call move_alloc(it%numbers, other)
    call regrow(it%numbers)
    call regrow(it%numbers)
    sync all
    call check(it[next]%numbers(40) == next, 'allocation through a dummy argument')
    sync all
    if (me == 1) call check(all(other == [1, 2, 3]), 'move_alloc')
    call drop(it%numbers)
  end subroutine

  subroutine regrow(numbers)
    integer, allocatable, intent(inout) :: numbers(:)
    call drop(numbers)
    allocate(numbers(40), source=me)
  end subroutine

  subroutine drop(numbers)
    integer, allocatable, intent(inout) :: numbers(:)
    if (allocated(numbers)) deallocate(numbers)
  end subroutine

  subroutine a_whole_value_brings_its_components()
    type(tree), save :: it[*]
    type(tree) :: copy
    allocate(it%line(3000), it%single, it%leaves(2))
    allocate(it%leaves(1)%numbers(2))
    it%tag = me
    it%line = me
    it%single = -me
    it%leaves(1)%numbers = me
    sync all
    copy = it[next]
    sync all
    deallocate(it%line, it%single)
    call check(copy%tag == next .and. all(copy%line == next) .and. copy%single == -next, 'a deep copy')
    call check(all(copy%leaves(1)%numbers == next) .and. .not. allocated(copy%leaves(2)%numbers), 'a deeper copy')
  end subroutine

  subroutine coarrays_come_and_go()
    integer, allocatable :: a(:)[:], b(:)[:], got(:)
    integer :: i, stat
    character(100) :: message
    do i = 1, 6
      allocate(a(-i:10**i * 20)[*])
      a(-i) = me
      a(ubound(a, 1)) = i
      call move_alloc(a, b)
      allocate(a(2)[*])
      got = b(-i:-i)[next]
      call check(got(1) == next .and. b(ubound(b, 1))[next] == i, 'a moved coarray')
      deallocate(a)
    end do
    allocate(a(2_8**55)[*], stat=stat, errmsg=message)
    call check(stat /= 0 .and. .not. allocated(a), 'too large a coarray')
  end subroutine

  subroutine a_component_lasts_until_all_deallocate()
    type(leaf), allocatable :: it[:]
    integer :: got(3)
    allocate(it[*])
    if (me /= 3) it%numbers = [me, 0, -me]
    sync all
    if (me == 1) then
      call sleep(1)
      got = it[next]%numbers
      call check(all(got == [next, 0, -next]), 'a component that is about to go')
    end if
    deallocate(it)
  end subroutine
end module
